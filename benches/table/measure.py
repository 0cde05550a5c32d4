"""Loads both servers, measures them by turns, and prints the medians."""

import argparse
import base64
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from urllib.parse import quote

from client import ACCOUNT, KEY, Client, Entity, Request, Wanted, entity, path_of

# Each size has stores of its own, since Azurite slows with all that it holds.
SMALL, LARGE = 1000, 100_000
TABLE = "sacks"
CONNECTIONS = [16, 1]
METHODS = {"Point reads": "GET", "Upserts that merge": "PATCH", "Upserts that replace": "PUT"}
QUERIES: dict[str, Callable[[Entity], bool]] = {
    "serial eq 7919": lambda sack: sack["serial"] == 7919,
    "lot eq 'lot7'": lambda sack: sack["lot"] == "lot7",
    "price ge 10.0 and price lt 13.0 and dry eq true": lambda sack: (
        10 <= sack["price"] < 13 and sack["dry"]
    ),
    "PartitionKey eq 'village050' and RowKey ge 'sack900'": lambda sack: (
        sack["PartitionKey"] == "village050" and sack["RowKey"] >= "sack900"
    ),
    "serial lt 1000": lambda sack: sack["serial"] < 1000,
}
PORTS = {"Lumbung": 8902, "Azurite": 10002}
# By the job, and then by the number of connections and the server.
Figures = dict[str, dict[tuple[int, str], list[float]]]


@contextmanager
def serving(command: list[str], port: int) -> Iterator[subprocess.Popen[bytes]]:
    key = base64.b64encode(KEY).decode()
    environment = os.environ | {"LUMBUNG_KEY": key, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{key}"}
    with subprocess.Popen(command, env=environment, stdout=sys.stderr) as process:
        try:
            while process.poll() is None and not is_listening(port):
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def load(name: str, rows: int) -> None:
    began = time.perf_counter()
    Client(PORTS[name]).fill(TABLE, rows)
    print(f"{name} took {rows:,} rows in {time.perf_counter() - began:.1f} s", file=sys.stderr)


def jobs(client: Client, rows: int) -> Iterator[tuple[str, list[Request], Wanted]]:
    """Each with its label. A query's whole answer is checked once, and then its last entity."""
    sacks = list(map(entity, range(rows)))
    for text, passes in QUERIES.items() if rows == LARGE else []:
        target = f"/{ACCOUNT}/{TABLE}()?$filter={quote(text)}"
        wanted = [sack["note"] for sack in sacks if passes(sack)]
        if [sack["note"] for sack in json.loads(client.call("GET", target))["value"]] != wanted:
            sys.exit(f"a wrong answer to {text}")
        yield f"`{text}`, which finds {len(wanted):,}", [("GET", target, "")], (200, wanted[-1])
    for label, method in METHODS.items():
        is_read = method == "GET"
        requests = [
            (method, path_of(TABLE, sack), "" if is_read else json.dumps(sack))
            for sack in sacks[:: rows // SMALL]
        ]
        yield label, requests, (200, "was good") if is_read else (204, "")


def measure(name: str, rows: int, seconds: int, figures: Figures) -> None:
    """Adds one round."""
    client = Client(PORTS[name])
    for label, requests, wanted in jobs(client, rows):
        for connections in CONNECTIONS:
            rate = client.rate(requests, wanted, connections, seconds)
            figures[label][connections, name].append(rate)
            # It is answered after the requests that wrk has left behind.
            client.call("GET", f"/{ACCOUNT}/Tables")


def report(all_figures: dict[int, Figures]) -> None:
    loads = [f"{count} at once: Lumbung | Azurite | Times" for count in CONNECTIONS]
    print(f"| Rows | Median a second | {' | '.join(loads)} |\n|" + "---|" * (2 + 3 * len(loads)))
    for rows, figures in all_figures.items():
        for label, rates in figures.items():
            pairs = ([median(rates[count, name]) for name in PORTS] for count in CONNECTIONS)
            cells = (
                f"{ours:,.0f} | {theirs:,.0f} | {ours / theirs:,.1f}" for ours, theirs in pairs
            )
            print(f"| {rows:,} | {label} | {' | '.join(cells)} |")


def compare(rows: int, args: argparse.Namespace, folder: str) -> Figures:
    lumbung = [args.lumbung, "serve", f"{folder}/store"]
    lumbung += ["--table-listen", f"127.0.0.1:{PORTS['Lumbung']}"]
    azurite = [args.azurite, "--disableTelemetry", "--silent", "--location", folder]
    figures: Figures = defaultdict(lambda: defaultdict(list))
    with serving(azurite, PORTS["Azurite"]) as peer, serving(lumbung, PORTS["Lumbung"]) as own:
        for number in range(args.rounds):
            for name, other in [("Lumbung", peer), ("Azurite", own)]:
                # Or its work in the background would count against the one that is measured.
                other.send_signal(signal.SIGSTOP)
                if number == 0:
                    load(name, rows)
                measure(name, rows, args.seconds, figures)
                other.send_signal(signal.SIGCONT)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lumbung", help="the binary")
    parser.add_argument("azurite", help="the command azurite-table")
    parser.add_argument("scratch", help="a folder for the stores")
    parser.add_argument("--seconds", type=int, default=1, help="of each load; 1 by default")
    parser.add_argument("--rounds", type=int, default=3, help="3 by default")
    args, figures = parser.parse_args(), {}
    for rows in (SMALL, LARGE):
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            figures[rows] = compare(rows, args, folder)
    report(figures)


if __name__ == "__main__":
    main()
