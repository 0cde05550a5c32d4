"""Times Lumbung's search beside that of its peers, judges all answers, and prints Markdown."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any

from text_peers import open_fts5, open_tantivy
from timing import PHASE_SECONDS, RECALL_MIN, Peer, Timing, quickest, quickest_accurate
from vector_peers import open_hnswlib, open_lancedb, open_pgvector
from workload import TOP, VECTOR_CASES, Answers, Workload, overlap

ENGINES = {
    "lumbung": "Lumbung",
    "pgvector": "pgvector",
    "lancedb": "LanceDB",
    "hnswlib": "hnswlib",
    "fts5": "FTS5",
    "tantivy": "tantivy",
}
TEXT_PEERS = ["fts5", "tantivy"]
CASES = {
    "all": "Nearest",
    "tenth": "Nearest among 10%",
    "thousandth": "Nearest among 0.1%",
    "read": "Nearest, with their texts",
    "matching": "BM25, matches only",
    "text": "BM25, filled up to 10",
    "hybrid": "RRF of both",
}
RECALLED = [*VECTOR_CASES, "read"]
# Stemmers, the weights of rare words and the order of ties all differ a little.
AGREEMENT_MIN = 0.8


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * (len(header) - 3)}--:|--:|--:|")
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n", flush=True)


class Benchmark:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.workload = Workload(args.corpus, args.synthetic)
        self.nearest = cache(self.workload.nearest)
        self.load_seconds: dict[str, float] = {}
        # By engine, and then by case.
        self.timings: dict[str, dict[str, Timing]] = {}
        self.ours: dict[str, Timing] = {}
        self.overwritten: dict[str, Timing] = {}
        self.heap_mib = 0.0

    def lumbung(self, *arguments: str) -> dict[str, Any]:
        """Runs Lumbung's side, which opens the store anew, and gives its report."""
        command = [self.args.bin / "search", self.folder, self.folder / "lumbung", *arguments]
        return dict(json.loads(subprocess.check_output(command)))

    def time_lumbung(self) -> dict[str, Timing]:
        timings = {}
        for case, report in self.lumbung("time", f"--seconds={PHASE_SECONDS}", *CASES).items():
            answers = [list(map(int, ids)) for ids in report["answers"]]
            timings[case] = Timing("defaults", answers, report["pass_seconds"])
        return timings

    def measure_lumbung(self) -> None:
        self.workload.write(self.folder)
        load = self.lumbung("load")
        self.load_seconds["lumbung"], self.heap_mib = load["seconds"], load["heap_mib"]
        self.ours = self.time_lumbung()
        if not self.args.synthetic:
            self.lumbung("overwrite")
            self.overwritten = self.time_lumbung()

    def measure_peer(self, name: str) -> None:
        openers: dict[str, Callable[[Path, Workload], AbstractContextManager[Peer]]] = {
            "pgvector": partial(open_pgvector, self.args.postgres),
            "lancedb": open_lancedb,
            "hnswlib": open_hnswlib,
            "fts5": open_fts5,
            "tantivy": open_tantivy,
        }
        (self.folder / name).mkdir()
        with openers[name](self.folder / name, self.workload) as peer:
            self.load_seconds[name] = peer.load_seconds
            if name in TEXT_PEERS:
                timing = quickest(peer.ladders("text"), len(self.workload.questions.texts))
                self.timings[name] = {"matching": timing, "text": timing}
            else:
                self.timings[name] = {
                    case: quickest_accurate(ladders, self.nearest(case))
                    for case in VECTOR_CASES
                    if (ladders := peer.ladders(case))
                }

    def accuracy(self, case: str, answers: Answers) -> float:
        """Recall for vectors. For the rest, how many of these answers Lumbung gave too."""
        if case in RECALLED:
            return overlap(answers, self.nearest(case))
        return overlap(self.ours[case].answers, answers)

    def report(self) -> None:
        engines = {"Lumbung": self.ours, "Lumbung, overwritten": self.overwritten}
        engines |= {ENGINES[name]: timings for name, timings in self.timings.items()}
        rows, faults = [], []
        for case, title in CASES.items():
            for engine, timings in engines.items():
                if not (timing := timings.get(case)):
                    continue
                accuracy = self.accuracy(case, timing.answers)
                if accuracy < (RECALL_MIN if case in RECALLED else AGREEMENT_MIN):
                    faults.append(f"{engine} has only {accuracy:.3f} for {title!r}")
                lead = self.ours[case].per_second / timing.per_second
                figures = [f"{accuracy:.3f}", f"{timing.per_second:,.0f}", f"{lead:.2f}x"]
                rows.append([title, engine, timing.setting, *figures])
        header = [f"Best {TOP}", "Engine", "Setting", "Recall or agreement", "Queries a second"]
        print_table([*header, "Lumbung's lead"], rows)

        count, rows = len(self.workload.passages.texts), []
        for name, seconds in self.load_seconds.items():
            lead = seconds / self.load_seconds["lumbung"]
            figures = [f"{seconds:.1f}", f"{count / seconds:,.0f}", f"{lead:.2f}x"]
            rows.append([ENGINES[name], *figures])
        print_table([f"Loading {count:,}", "Seconds", "Items a second", "Lumbung's lead"], rows)
        print(f"\nLumbung's heap grew by {self.heap_mib:.0f} MiB at most while it loaded.")
        if faults:
            sys.exit(f"error: {'; '.join(faults)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/search/run", description=__doc__)
    add = parser.add_argument
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="Lumbung is always one")
    add("--synthetic", type=int, metavar="N", help="load this many blends of the real passages")
    add("--data", type=Path, required=True, help="where the stores are made; target/search")
    add("--corpus", type=Path, required=True, help=argparse.SUPPRESS)
    add("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    add("--postgres", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not (args.corpus / "passages.f32").exists():
        parser.error(f"{args.corpus} has no corpus; make it with benches/search/corpus.py")
    args.data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.data) as folder:
        benchmark = Benchmark(args, Path(folder))
        benchmark.measure_lumbung()
        for name in args.engines:
            if name != "lumbung":
                print(f"timing {ENGINES[name]}", file=sys.stderr)
                benchmark.measure_peer(name)
        benchmark.report()


if __name__ == "__main__":
    main()
