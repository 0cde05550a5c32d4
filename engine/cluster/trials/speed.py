"""Measures a cluster's writes against a MongoDB replica set's, its replicas' lag, and what more nodes add."""

import argparse
import contextlib
import itertools
import json
import os
import selectors
import signal
import socket
import statistics
import struct
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bson
import pymongo

import nodes
from nodes import URL, Node, Site
from rest import PORT, Rest, signed
from services import wait_for

WRITERS = 64
LINK = "dbs/farm/colls/sacks"
# Stands for an item's id and key in a request that is made once.
MARK = b"############"
ITEM = {"key": MARK.decode(), **{f"field{n}": os.urandom(24).hex() for n in range(16)}}
CGROUPS = Path("/sys/fs/cgroup")

Address = tuple[str, int]
# Whether a response is whole. It fails on one that is no success.
Judge = Callable[[bytes], bool]
NUMBERS = itertools.count()


def fresh_id() -> bytes:
    return b"%012d" % next(NUMBERS)


def drive(
    targets: list[tuple[Address, Callable[[], bytes]]], judge: Judge, seconds: float
) -> tuple[float, float]:
    """Keeps one request in flight for each target. Gives the rate, and the median time in ms.

    Both servers get this one thin client, since a driver's own work would take their two cores.
    """
    selector, times = selectors.DefaultSelector(), list[float]()
    for address, make in targets:
        connection = socket.create_connection(address)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(make())
        selector.register(
            connection, selectors.EVENT_READ, [connection, make, b"", time.monotonic()]
        )
    warm = time.monotonic() + seconds / 4
    while (now := time.monotonic()) < warm + seconds:
        for key, _ in selector.select(1):
            connection, make, received, began = key.data
            chunk = connection.recv(1 << 16)
            assert chunk, "the server has closed a connection"
            key.data[2] = received = received + chunk
            if judge(received):
                ended = time.monotonic()
                times += [ended - began] * (now >= warm)
                connection.sendall(make())
                key.data[2:] = b"", ended
    for key in list(selector.get_map().values()):
        key.data[0].close()
    return len(times) / seconds, 1000 * statistics.median(times)


def is_created(response: bytes) -> bool:
    assert response.startswith(b"HTTP/1.1 201"), response
    return response.endswith(b"\r\n\r\n")


def creator(key: Callable[[], bytes] = fresh_id) -> Callable[[], bytes]:
    body = json.dumps({"id": "@" * len(MARK)} | ITEM).encode()
    headers = signed("POST", f"{LINK}/docs") | {
        "host": "cluster",
        "content-length": str(len(body)),
        "prefer": "return=minimal",
        "x-ms-documentdb-partitionkey": json.dumps([MARK.decode()]),
    }
    lines = [
        f"POST /{LINK}/docs HTTP/1.1",
        *(f"{name}: {value}" for name, value in headers.items()),
    ]
    request = "\r\n".join([*lines, "", ""]).encode() + body
    return lambda: request.replace(b"@" * len(MARK), fresh_id()).replace(MARK, key())


def is_inserted(response: bytes) -> bool:
    is_whole: bool = len(response) >= 4 and len(response) == struct.unpack_from("<i", response)[0]
    assert not is_whole or (b"\x10n\0\1\0\0\0" in response and b"Error" not in response), response
    return is_whole


def inserter() -> Callable[[], bytes]:
    documents = [{"_id": MARK.decode()} | ITEM]
    command = {
        "insert": "sacks",
        "documents": documents,
        "writeConcern": {"w": "majority"},
        "$db": "farm",
    }
    body = struct.pack("<iB", 0, 0) + bson.encode(command)
    op_msg = struct.pack("<iiii", 16 + len(body), 1, 0, 2013) + body
    return lambda: op_msg.replace(MARK, fresh_id())


@contextlib.contextmanager
def replica_set(site: Site, name: str) -> Iterator[Address]:
    """Three members with their defaults. Gives the primary."""
    ports, members = (27017, 27018, 27019), []
    for port in ports:
        (site.folder / f"{name}{port}").mkdir()
        line = f"--replSet {name} --port {port} --dbpath {name}{port} --nounixsocket --quiet"
        members.append(site.spawn(line.split(), "mongod", {}, "mongod"))
        wait_for("MongoDB listens", lambda: socket.create_connection(("127.0.0.1", port)))  # noqa: B023
    client: pymongo.MongoClient[Any] = pymongo.MongoClient(
        "127.0.0.1", ports[0], directConnection=True
    )
    hosts = [
        {"_id": n, "host": f"127.0.0.1:{port}", "priority": int(n == 0)}
        for n, port in enumerate(ports)
    ]
    client.admin.command("replSetInitiate", {"_id": name, "members": hosts})

    def states() -> list[int]:
        return [member["state"] for member in client.admin.command("replSetGetStatus")["members"]]

    wait_for("the replica set is up", lambda: states() == [1, 2, 2])
    wait_for("it takes writes", lambda: client.admin.command("hello")["isWritablePrimary"])
    client.farm.create_collection("sacks")
    client.close()
    yield "127.0.0.1", ports[0]
    for member in members:
        member.kill()
        member.wait()


@contextlib.contextmanager
def cluster(site: Site, name: str, count: int, shards: int) -> Iterator[dict[int, Node]]:
    """Gives the writer of each shard."""
    site.run(f"cluster init {URL}-{name} --shards {shards}")
    started = site.add(*["Local"] * count, url=f"{URL}-{name}")
    site.settle()
    rest, definition = (
        Rest(started[0].host),
        {"id": "sacks", "partitionKey": {"paths": ["/key"], "kind": "Hash", "version": 2}},
    )
    rest.call("POST", "dbs", {"id": "farm"})
    rest.call("POST", "dbs/farm/colls", definition, x_ms_offer_throughput=str(6000 * shards))
    yield site.settle()
    for node in started:
        node.end(signal.SIGKILL)


def lags_ms(writer: Node, replica: Node, is_over: threading.Event) -> list[float]:
    """From a write's acknowledgement until a replica has answered a read with it."""
    writing, reading, lags = Rest(writer.host), Rest(replica.host), []
    while not is_over.wait(0.01):
        key = fresh_id().decode()
        assert writing.write(LINK, key, {"id": key, "key": key}).status == 201
        began = time.monotonic()
        while reading.read(LINK, key, key, x_ms_consistency_level="Eventual").status == 404:
            time.sleep(0.002)
        lags.append(1000 * (time.monotonic() - began))
    return lags


def against_mongodb(site: Site, rounds: int, seconds: float) -> None:
    ratios, lags = [], list[float]()
    for number in range(rounds):
        with replica_set(site, f"set{number}") as primary:
            theirs, _ = drive([(primary, inserter())] * WRITERS, is_inserted, seconds)
        with cluster(site, f"round{number}", 3, 1) as writers:
            writer = writers[0]
            target = ((writer.host, PORT), creator())
            ours, _ = drive([target] * WRITERS, is_created, seconds)
            spread = itertools.cycle([((node.host, PORT), creator()) for node in site.running()])
            forwarded, _ = drive(list(itertools.islice(spread, WRITERS)), is_created, seconds)
            _, alone_ms = drive([target], is_created, 2)
            replica, is_over = (
                next(node for node in site.running() if node != writer),
                threading.Event(),
            )
            prober = threading.Thread(
                target=lambda *given: lags.extend(lags_ms(*given)), args=(writer, replica, is_over)
            )
            prober.start()
            drive([target] * WRITERS, is_created, seconds)
            is_over.set()
            prober.join()
        ratios.append((ours / theirs, forwarded / theirs))
        print(
            f"writes a second: MongoDB {theirs:.0f}, to the writer {ours:.0f}, to any node {forwarded:.0f};"
            f" one writer's median {alone_ms:.1f} ms"
        )
    direct, anywhere = (statistics.median(column) for column in zip(*ratios, strict=True))
    print(f"against MongoDB: {direct:.2f}x to the writer, {anywhere:.2f}x to any node")
    p50, p99 = (statistics.quantiles(lags, n=100)[place] for place in (49, 98))
    print(
        f"replica lag under that load, of {len(lags)} writes: median {p50:.0f} ms, p99 {p99:.0f} ms"
    )


@contextlib.contextmanager
def held_to(share: float, running: list[Node]) -> Iterator[None]:
    """Gives each node a control group of its own, with this share of a core."""
    is_version_1 = (CGROUPS / "cpu").is_dir()
    parent, period_micros = CGROUPS / "cpu" if is_version_1 else CGROUPS, 20_000
    groups = [parent / f"lumbung-trial-{os.getpid()}-{node.folder.name}" for node in running]
    try:
        for node, group in zip(running, groups, strict=True):
            group.mkdir()
            quota_micros = round(share * period_micros)
            if is_version_1:
                (group / "cpu.cfs_period_us").write_text(str(period_micros))
                (group / "cpu.cfs_quota_us").write_text(str(quota_micros))
            else:
                (group / "cpu.max").write_text(f"{quota_micros} {period_micros}")
            assert node.process
            (group / "cgroup.procs").write_text(str(node.process.pid))
        yield
    finally:
        for node, group in zip(running, groups, strict=True):
            node.end()
            with contextlib.suppress(FileNotFoundError):
                group.rmdir()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def scaling(site: Site, options: argparse.Namespace) -> None:
    """Each rate is taken on a new cluster, so that none pays for another's flushes."""
    ratios = []
    for number in range(options.rounds):
        one, direct, anywhere = (
            held_rate(site, f"scale{number}-{place}", count, is_direct, options)
            for place, (count, is_direct) in enumerate([(1, True), (4, True), (4, False)])
        )
        ratios.append((direct / one, anywhere / one))
    direct, anywhere = (statistics.median(column) for column in zip(*ratios, strict=True))
    print(f"four nodes carry {direct:.2f}x one node's writes, or {anywhere:.2f}x through any node")


def held_rate(
    site: Site, name: str, count: int, is_direct: bool, options: argparse.Namespace
) -> float:
    """Clients send each write to its shard's writer, or else to any node."""
    with cluster(site, name, count, options.shards) as writers:
        rest, keys = Rest(site.running()[0].host), dict[int, list[bytes]]()
        for key in (fresh_id() for _ in range(40 * options.shards)):
            answer = rest.read(LINK, key.decode(), "none")
            # The first container's ranges are dealt in order.
            shard = 1 + int(answer.headers["x-ms-documentdb-partitionkeyrangeid"])
            keys.setdefault(shard, []).append(key)
        makers = {shard: creator(itertools.cycle(own).__next__) for shard, own in keys.items()}
        targets = [
            ((node.host, PORT), make)
            for shard, make in makers.items()
            for node in ([writers[shard]] if is_direct else site.running())
        ]
        connections = list(itertools.islice(itertools.cycle(targets), options.writers * count))
        with held_to(options.share, site.running()):
            used = cpu_seconds(site.minio.process.pid)
            rate, _ = drive(connections, is_created, options.seconds)
            cores = (cpu_seconds(site.minio.process.pid) - used) / (1.25 * options.seconds)
    print(
        f"{count} at {options.share} of a core each, writes to {'their writers' if is_direct else 'any node'}:"
        f" {rate:.0f} a second; MinIO takes {cores:.2f} cores"
    )
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["mongodb", "scaling"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--shards", type=int, default=4, help="for scaling")
    parser.add_argument("--share", type=float, default=0.15, help="each node's part of a core")
    parser.add_argument("--writers", type=int, default=200, help="for each node, for scaling")
    options = parser.parse_args()
    with nodes.site() as site:
        if options.only != "scaling":
            against_mongodb(site, options.rounds, options.seconds)
        if options.only != "mongodb":
            scaling(site, options)


if __name__ == "__main__":
    main()
