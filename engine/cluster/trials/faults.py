"""Runs real nodes under SDK load through one fault after another."""

import argparse
import itertools
import signal
import time
from collections.abc import Callable

import nodes
from nodes import URL, Node, Site, cut, start
from rest import Rest
from services import wait_for
from workload import LINK, Workload

REGIONS = ["west", "east"]
# Longer than a lease.
OUTAGE_SECONDS = 5


class Trial:
    def __init__(self, site: Site, shards: int, regions: int) -> None:
        self.site = site
        self.regions = itertools.cycle(REGIONS[:regions])
        site.run(f"cluster init {URL} --shards {shards}")
        started = site.add(*itertools.islice(self.regions, 3 if shards == 1 else 4))
        writer = site.settle()[0]
        if regions > 1:
            for node in sorted(started[:regions], key=lambda node: node.region != writer.region):
                site.steer(f"region add {node.region} {node.endpoint}")
            site.steer(f"region writes {' '.join(REGIONS)}")
            site.settle()
        self.workload = Workload(site, shards)
        rest, keys = Rest(started[0].host), (f"probe{number}" for number in range(20 * shards))
        answers = ((key, rest.write(LINK, key, {"id": key, "key": key})) for key in keys)
        ranges = {
            answer.headers["x-ms-documentdb-partitionkeyrangeid"]: key for key, answer in answers
        }
        self.probe_keys = list(ranges.values())
        self.resumed_seconds: float | None = None

    def await_writes(self, *victims: Node) -> None:
        """Times how long it takes until each range has taken a write through another node."""
        began = time.monotonic()
        rest = Rest(next(node for node in self.site.running() if node not in victims).host)
        for key in self.probe_keys:
            item = {"id": key, "key": key}
            wait_for("writes resume", lambda: rest.write(LINK, key, item).status == 200)  # noqa: B023
        self.resumed_seconds = time.monotonic() - began

    def kill(self, writer: Node) -> None:
        writer.end()
        self.await_writes()
        start([writer])

    def pause(self, writer: Node) -> None:
        writer.send(signal.SIGSTOP)
        self.await_writes(writer)
        time.sleep(1)
        writer.send(signal.SIGCONT)

    def cut_from_etcd(self, writer: Node) -> None:
        with cut(writer.etcd_host):
            time.sleep(OUTAGE_SECONDS)
            self.await_writes()

    def cut_from_bucket(self, writer: Node) -> None:
        with cut(writer.bucket_host):
            self.await_writes(writer)
            time.sleep(1)

    def cut_from_both(self, writer: Node) -> None:
        with cut(writer.bucket_host, writer.etcd_host):
            self.await_writes(writer)
            time.sleep(1)

    def wipe(self, writer: Node) -> None:
        writer.wipe()
        self.await_writes()
        start([writer])

    def wipe_all(self, _: Node) -> None:
        running = self.site.running()
        for node in running:
            node.wipe()
        start(running)
        self.await_writes()

    def stop(self, writer: Node) -> None:
        assert writer.end(signal.SIGTERM) == 0
        self.await_writes()
        start([writer])

    def bucket_away(self, _: Node) -> None:
        self.site.minio.process.kill()
        self.site.minio.process.wait()
        time.sleep(OUTAGE_SECONDS)
        self.site.minio.start()
        self.await_writes()

    def etcd_lost(self, _: Node) -> None:
        for member in self.site.etcd:
            member.process.kill()
            member.process.wait()
        time.sleep(OUTAGE_SECONDS)
        self.await_writes()
        self.site.start_etcd()

    def join(self, _: Node) -> None:
        self.site.add(next(self.regions))

    def drain(self, writer: Node) -> None:
        self.site.run(f"cluster drain {writer.name}")
        assert writer not in self.site.settle().values()
        assert writer.end(signal.SIGTERM) == 0
        if len(self.site.running()) < 3:
            start([writer])

    def drain_catalog(self, _: Node) -> None:
        """The node goes on routing requests by the catalog that it hands over."""
        self.drain(self.site.settle()[0])


FAULTS = "kill,pause,cut-from-etcd,cut-from-bucket,cut-from-both,wipe,wipe-all,stop,bucket-away,etcd-lost,join,drain,drain-catalog"
# No client may notice these, but for one that was connected to the node that stopped.
PLANNED = {"join", "drain", "drain-catalog"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, default=1)
    parser.add_argument("--regions", type=int, choices=[1, 2], default=1)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", default=FAULTS, help=f"some of {FAULTS}")
    options = parser.parse_args()
    with nodes.site() as site:
        trial = Trial(site, options.shards, options.regions)
        for name in options.only.split(",") * options.rounds:
            writers = site.settle()
            time.sleep(1)
            refusals = trial.workload.refusals
            trial.resumed_seconds = None
            fault: Callable[[Node], None] = getattr(trial, name.replace("-", "_"))
            fault(writers[max(writers)])
            site.settle()
            refusals = trial.workload.refusals - refusals
            assert name not in PLANNED or refusals == 0, f"{name} failed {refusals} calls"
            seconds = trial.resumed_seconds
            print(
                f"{name}: {refusals} calls refused",
                f", writes after {seconds:.1f} s" if seconds else "",
                sep="",
            )
        print(trial.workload.finish())
        site.run(f"verify {URL}")


if __name__ == "__main__":
    main()
