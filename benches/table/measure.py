"""Loads both servers, measures them by turns, and prints the medians beside the targets."""

import argparse
import base64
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

from client import ACCOUNT, KEY, Client, Entity, entity

# Each size has stores of its own, since Azurite slows with all that it holds.
SMALL, LARGE = 1000, 100_000
TABLE = "sacks"
# Each with its method and the number of connections.
RATES = {
    SMALL: {
        "Point reads": ("GET", 16),
        "Upserts that merge": ("PATCH", 16),
        "Upserts that replace": ("PUT", 16),
        "Point reads on one connection": ("GET", 1),
        "Upserts on one connection": ("PATCH", 1),
    },
    LARGE: {"Point reads": ("GET", 16), "Upserts that merge": ("PATCH", 16)},
}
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
QUERY_REPEATS = 9
PORTS = {"Lumbung": 8902, "Azurite": 10002}
Figures = dict[str, dict[str, list[float]]]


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


def measure(name: str, rows: int, seconds: int, figures: Figures) -> None:
    """Adds one round."""
    sacks, client = list(map(entity, range(rows))), Client(PORTS[name])
    for text, passes in QUERIES.items() if rows == LARGE else []:
        wanted, times = [sack["serial"] for sack in sacks if passes(sack)], []
        for _ in range(QUERY_REPEATS):
            took, found = client.query(TABLE, text)
            if [sack["serial"] for sack in found] != wanted:
                sys.exit(f"{name} gave a wrong answer to {text}")
            times.append(took * 1000)
        figures[f"`{text}`, which finds {len(wanted):,}, ms"][name].append(median(times))
    for label, (method, connections) in RATES[rows].items():
        rate = client.rate(method, TABLE, range(0, rows, rows // SMALL), connections, seconds)
        figures[f"{label}, a second"][name].append(rate)


def report(all_figures: dict[int, Figures]) -> None:
    print("| Rows | Median | Lumbung | Azurite | Times as fast | Target |\n|" + "---|" * 6)
    for rows, figures in all_figures.items():
        for label, each in figures.items():
            ours, theirs = (median(each[name]) for name in PORTS)
            cells = f"{ours:,.0f} | {theirs:,.0f} | {ours / theirs:,.1f} | 5"
            if label.endswith("ms"):
                cells = f"{ours:,.2f} | {theirs:,.1f} | {theirs / ours:,.1f} | 50"
            print(f"| {rows:,} | {label} | {cells} |")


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
    parser.add_argument("--seconds", type=int, default=3, help="of each load; 3 by default")
    parser.add_argument("--rounds", type=int, default=3, help="3 by default")
    args, figures = parser.parse_args(), {}
    for rows in RATES:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            figures[rows] = compare(rows, args, folder)
    report(figures)


if __name__ == "__main__":
    main()
