"""Starts each server in turn, loads it, and prints the medians beside the targets."""

import argparse
import base64
import hmac
import itertools
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.utils import formatdate
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from statistics import median
from urllib.parse import quote

import direct

HERE = Path(__file__).parent
KEY = secrets.token_bytes(64)
CONNECTIONS = 16
READ_ITEMS = 1000
SACKS = "dbs/farm/colls/sacks"
# @ stands for the item's number.
ITEM = (
    '{"id":"@","village":"village @","grain":"rice","kg":@,"tags":["dry","sifted"],'
    '"farmer":{"name":"farmer @","fields":3},"note":"' + "a good harvest; " * 50 + '"}'
)
# The peer's command closes the connection after each answer. Its library can keep it open.
PEER_COMMAND = "node_modules/@vercel/cosmosdb-server/lib/cli.js --no-ssl --host 127.0.0.1 --port"
PEER_LIBRARY = """require("@vercel/cosmosdb-server").createHttpServer({ keepAlive: true })
    .listen(process.argv[1], "127.0.0.1")"""
PEERS = {
    "@vercel/cosmosdb-server's command": ["node", *PEER_COMMAND.split(), "PORT"],
    "Its library, with keep-alive": ["node", "--eval", PEER_LIBRARY, "PORT"],
}

READY, IDLE = "Time to ready, ms", "Idle memory, MiB"
READS, CREATES = "Point reads a second", "Creates a second"
READ_CPU, CREATE_CPU = "Server's CPU for a read, µs", "Server's CPU for a create, µs"
TARGETS = {READY: "under 100", IDLE: "under 30", READS: "3x the peer", CREATES: "1x the peer"}
TARGETS |= {READ_CPU: "0.5x the peer", CREATE_CPU: "0.5x the peer"}
Figures = dict[str, list[float]]


def authorization(verb: str, path: str, date: str) -> str:
    segments = path.split("/")
    kind, link = segments[(len(segments) - 1) // 2 * 2], segments[: len(segments) // 2 * 2]
    text = f"{verb.lower()}\n{kind}\n{'/'.join(link)}\n{date.lower()}\n\n"
    signature = base64.b64encode(hmac.digest(KEY, text.encode(), "sha256")).decode()
    return quote(f"type=master&ver=1.0&sig={signature}", safe="")


def direct_requests(verb: str, date: str) -> Iterator[direct.Request]:
    common = {direct.DATE: date, direct.DATABASE: "farm", direct.CONTAINER: "sacks"}
    to_create = authorization("POST", f"{SACKS}/docs", date)

    def request(number: int) -> direct.Request:
        item = ITEM.replace("@", str(number)).encode()
        texts = common | {direct.PARTITION_KEY: f'["village {number}"]'}
        if verb == "create":
            texts[direct.AUTHORIZATION] = to_create
            return direct.Request(direct.frame(direct.CREATE, texts, item), 201, item[1:-1])
        texts[direct.AUTHORIZATION] = authorization("GET", f"{SACKS}/docs/{number}", date)
        texts[direct.ITEM] = str(number)
        return direct.Request(direct.frame(direct.READ, texts), 200, item[1:-1])

    if verb == "create":
        return map(request, itertools.count(READ_ITEMS))
    return itertools.cycle([request(number) for number in range(READ_ITEMS)])


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    is_direct: bool

    def connect(self) -> HTTPConnection:
        if self.is_direct:
            return HTTPSConnection("127.0.0.1", self.port, timeout=30, context=direct.own_server())
        return HTTPConnection("127.0.0.1", self.port, timeout=30)

    def call(self, verb: str, path: str, body: str | None = None, **more: str) -> None:
        date = formatdate(usegmt=True)
        headers = {"x-ms-date": date, "authorization": authorization(verb, path, date)}
        headers |= {f"x-ms-{name.replace('_', '-')}": value for name, value in more.items()}
        with closing(self.connect()) as connection:
            connection.request(verb, f"/{path}", body, headers)
            answer = connection.getresponse()
            text = answer.read().decode()
        if answer.status not in (200, 201):
            sys.exit(f"{verb} /{path} got {answer.status}: {text}")

    def await_ready(self) -> None:
        """Returns once the server has answered a request for the account."""
        while self.process.poll() is None:
            try:
                return self.call("GET", "")
            except ConnectionRefusedError:
                time.sleep(0.001)
        sys.exit("the server did not start")

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        """Of all its threads, the kernel's share included."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def fill(self) -> None:
        self.call("POST", "dbs", '{"id":"farm"}')
        definition = '{"id":"sacks","partitionKey":{"paths":["/village"],"version":2}}'
        # The most that a container can have, so that the load is charged but not throttled.
        self.call("POST", "dbs/farm/colls", definition, offer_throughput="1000000")
        for number in map(str, range(READ_ITEMS)):
            item, key = ITEM.replace("@", number), f'["village {number}"]'
            self.call("POST", f"{SACKS}/docs", item, documentdb_partitionkey=key)

    def load(self, verb: str, seconds: int) -> tuple[int, float]:
        """Gives the number of answers, all of them right, and the seconds that they took."""
        date = formatdate(usegmt=True)
        if self.is_direct:
            return direct.load(self.port, CONNECTIONS, seconds, direct_requests(verb, date))
        method, paths = {
            "read": ("GET", {number: f"{SACKS}/docs/{number}" for number in range(READ_ITEMS)}),
            "create": ("POST", {READ_ITEMS: f"{SACKS}/docs"}),
        }[verb]
        lines = (f"{n} /{path} {authorization(method, path, date)}\n" for n, path in paths.items())
        command = f"wrk -t 1 -c {CONNECTIONS} -d {seconds} --timeout 30 -s load.lua".split()
        command += ["-H", f"x-ms-date: {date}", f"http://127.0.0.1:{self.port}"]
        command += ["--", verb, ITEM, "/dev/stdin"]
        report = subprocess.check_output(command, cwd=HERE, input="".join(lines), text=True)
        answers, elapsed_seconds = report.split()[-2:]
        return int(answers), float(elapsed_seconds)


@contextmanager
def serving(command: list[str]) -> Iterator[Server]:
    """Runs `command` with a free port in place of PORT, and ends it with SIGKILL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*command[:-1], command[-1].replace("PORT", str(port))]
    with subprocess.Popen(command, cwd=HERE, stdout=sys.stderr) as process:
        try:
            yield Server(process, port, is_direct="--tls" in command)
        finally:
            process.kill()


def measure(command: list[str], seconds: int, figures: Figures) -> int:
    """Adds one round to `figures`, and gives the number of items that were acknowledged."""
    began = time.perf_counter()
    with serving(command) as server:
        server.await_ready()
        figures[READY].append((time.perf_counter() - began) * 1000)
        time.sleep(1)
        figures[IDLE].append(server.resident_mib())
        server.fill()
        # Node.js needs this to compile its hot paths.
        server.load("read", 1)
        for rate, cpu, verb in [(READS, READ_CPU, "read"), (CREATES, CREATE_CPU, "create")]:
            cpu_before = server.cpu_seconds()
            answers, elapsed_seconds = server.load(verb, seconds)
            figures[rate].append(answers / elapsed_seconds)
            figures[cpu].append((server.cpu_seconds() - cpu_before) / answers * 1e6)
    return READ_ITEMS + answers


def check_survivors(lumbung: str, store: str, acknowledged: int) -> None:
    with subprocess.Popen([lumbung, "export", store, "farm/sacks"], stdout=subprocess.PIPE) as job:
        found = sum(1 for _ in job.stdout or [])
    if job.returncode != 0 or not acknowledged <= found <= acknowledged + CONNECTIONS:
        sys.exit(f"{acknowledged} items were acknowledged, but {found} are there after SIGKILL")


def report(ours: Figures, in_direct_mode: Figures, peers: dict[str, Figures]) -> None:
    def cell(values: list[float]) -> str:
        digits = int(median(values) < 100)
        figures = (f"{pick(values):,.{digits}f}" for pick in (median, min, max))
        return "{} ({} to {})".format(*figures)

    def row(*cells: str) -> None:
        print(f"| {' | '.join(cells)} |")

    row("Median (range)", "Lumbung", "In direct mode", *peers, "Lumbung over each", "Target")
    row(*["---"] * (len(peers) + 5))
    for name, target in TARGETS.items():
        theirs = [peer[name] for peer in peers.values()]
        ratios = ", ".join(f"{median(ours[name]) / median(values):.2f}x" for values in theirs)
        row(name, cell(ours[name]), cell(in_direct_mode[name]), *map(cell, theirs), ratios, target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lumbung", help="the binary")
    parser.add_argument("scratch", help="a folder for the stores")
    parser.add_argument("--seconds", type=int, default=5, help="of each load; 5 by default")
    parser.add_argument("--rounds", type=int, default=5, help="5 by default")
    args = parser.parse_args()
    if min(args.seconds, args.rounds) < 1:
        parser.error("--seconds and --rounds must be at least 1")

    ours: Figures = defaultdict(list)
    in_direct_mode: Figures = defaultdict(list)
    peers: dict[str, Figures] = {name: defaultdict(list) for name in PEERS}
    key = base64.b64encode(KEY).decode()
    for _ in range(args.rounds):
        for flags, figures in [([], ours), (["--tls"], in_direct_mode)]:
            with tempfile.TemporaryDirectory(dir=args.scratch) as store:
                command = [args.lumbung, "serve", store, *flags, "--key", key]
                command += ["--listen", "127.0.0.1:PORT"]
                check_survivors(args.lumbung, store, measure(command, args.seconds, figures))
        for name, command in PEERS.items():
            measure(command, args.seconds, peers[name])
    print(f"{CONNECTIONS} connections, items of about {len(ITEM)} bytes, {args.rounds} rounds\n")
    report(ours, in_direct_mode, peers)


if __name__ == "__main__":
    main()
