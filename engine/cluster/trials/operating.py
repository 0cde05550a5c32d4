"""Uses a cluster of one shard as an operator would: from a store, with levels and regions."""

import os
import signal
import time
import urllib.request
from pathlib import Path
from typing import Any

from nodes import URL, Node, Site, cut
from rest import Rest
from services import WRONG_SECRET, wait_for

LINK = "dbs/farm/colls/sacks"
OWN_URL = f"{URL}-operated"
QUERY = {"query": "SELECT VALUE c.id FROM c ORDER BY c.id"}


def found_from_store(site: Site) -> str:
    """Returns the etag that an item has in the store."""
    lines = [f'{{"id": "{number:02}"}}' for number in range(20)]
    (site.folder / "sacks.json").write_text("\n".join(lines))
    for line in [
        "import old farm/sacks sacks.json --partition-key /id",
        "delete old farm/sacks 19 --key 19",
    ]:
        site.run(line)
    joining = (
        "serve cache --etcd http://127.0.0.1:2379 --advertise 127.0.0.1:9 --listen 127.0.0.1:0"
    )
    assert "there is no cluster" in site.attempt(f"{joining} --cluster {OWN_URL}")[1]
    assert (
        "credentials"
        in site.attempt(f"cluster init {OWN_URL}", AWS_SECRET_ACCESS_KEY=WRONG_SECRET)[1]
    )
    site.run(f"cluster init {OWN_URL} --from old")
    assert "holds a cluster" in site.attempt(f"cluster init {OWN_URL}")[1]
    site.add("west", "west", "east", url=OWN_URL)
    assert (
        "another key" in site.attempt(f"{joining} --cluster {OWN_URL}", LUMBUNG_KEY=WRONG_SECRET)[1]
    )
    status = f"cluster status --node {site.running()[0].name}"
    assert "key is the same" in site.attempt(status, LUMBUNG_KEY=WRONG_SECRET)[1]
    return site.run("get old farm/sacks 00 --key 00").split('"_etag":"\\"')[1].split("\\")[0]


def check_tokens(site: Site, etag: str) -> None:
    """An etag from before the cluster, and a paging token, hold after a failover."""
    writer = site.settle()[0]
    headers = {
        "x_ms_documentdb_isquery": "true",
        "x_lumbung_merge": "true",
        "x_ms_max_item_count": "10",
    }
    first = Rest(writer.host).call("POST", f"{LINK}/docs", QUERY, **headers)
    assert writer.end(signal.SIGTERM) == 0
    rest = Rest(site.running()[0].host)
    headers["x_ms_continuation"] = first.headers["x-ms-continuation"]
    ids = (
        first.body["Documents"]
        + rest.call("POST", f"{LINK}/docs", QUERY, **headers).body["Documents"]
    )
    assert ids == [f"{number:02}" for number in range(19)]
    condition = {"if_match": f'"{etag}"', "x_ms_documentdb_partitionkey": '["00"]'}
    assert [
        rest.call("PUT", f"{LINK}/docs/00", {"id": "00"}, **condition).status for _ in "ab"
    ] == [200, 412]
    writer.start()
    writer.wait()


def check_levels(site: Site) -> None:
    """On a replica that is cut off from the bucket, and so stays behind."""
    site.steer("consistency bounded-staleness --staleness 1")
    writer = site.settle()[0]
    replica = next(node for node in site.running() if node != writer)
    rest = Rest(replica.host)
    policy = rest.call("GET", "").body["userConsistencyPolicy"]
    assert (policy["defaultConsistencyLevel"], policy["maxIntervalInSeconds"]) == (
        "BoundedStaleness",
        1,
    )

    def status(level: str, token: str = "") -> int:
        return rest.read(
            LINK, "new", "new", x_ms_consistency_level=level, x_ms_session_token=token
        ).status

    with cut(replica.bucket_host):
        token = rest.write(LINK, "new", {"id": "new"}).headers["x-ms-session-token"]
        assert [status("Eventual"), status("ConsistentPrefix", token), status("Session")] == [
            404
        ] * 3
        assert [status("Session", token), status("Strong"), status("")] == [200] * 3
    wait_for("the replica has caught up", lambda: status("Eventual") == 200)
    ahead = rest.read(
        LINK, "new", "new", x_ms_consistency_level="Session", x_ms_session_token=f"0:-1#{2**60}"
    )
    assert (ahead.status, ahead.headers["x-ms-substatus"], status("Soon")) == (404, "1002", 400)


def requests_on(node: Node) -> float:
    lines = urllib.request.urlopen(f"{node.endpoint}metrics").read().decode().splitlines()
    return sum(
        float(line.split()[-1]) for line in lines if line.startswith("lumbung_shard_requests")
    )


def check_regions(site: Site) -> None:
    """An SDK reads from the region that it prefers, and follows a failover by hand."""
    west, _, east = site.running()
    site.steer("consistency eventual")
    assert (
        "no node runs"
        in site.attempt(f"cluster region add north http://north --node {west.name}")[1]
    )
    first, second = (west, east) if site.settle()[0].region == "west" else (east, west)
    too_early = f"cluster region add {second.region} {second.endpoint} --node {west.name}"
    assert "add that one first" in site.attempt(too_early)[1]
    for node in (first, second):
        site.steer(f"region add {node.region} {node.endpoint}")
    site.steer("region writes west")
    assert site.settle()[0].region == "west"
    refusal = Rest(east.host).write(LINK, "01", {"id": "01"})
    assert (refusal.status, refusal.headers["x-ms-substatus"]) == (403, "3")

    client = west.client(enable_endpoint_discovery=True, preferred_locations=["east"])
    sacks = client.get_database_client("farm").get_container_client("sacks")
    before = requests_on(east)
    for _ in range(10):
        sacks.read_item("01", "01")
    assert requests_on(east) >= before + 10
    sacks.upsert_item({"id": "01"})
    site.steer("region writes east")
    assert site.settle()[0] == east
    sacks.upsert_item({"id": "01"})
    assert "choose another" in site.attempt(f"cluster region remove east --node {west.name}")[1]
    site.steer("region remove west")
    wait_for("the account shows it", lambda: names(west, "readableLocations") == ["east"])


def names(node: Node, locations: str) -> list[Any]:
    return [region["name"] for region in Rest(node.host).call("GET", "").body[locations]]


def check_unreachable(site: Site) -> None:
    """A node that the others cannot call does not start."""
    stray = Node(site, 99, "west", OWN_URL)
    with cut(stray.host):
        stray.start()
        assert stray.process and stray.process.wait(60) == 1
    assert "advertise an address" in (site.folder / "node99.log").read_text()


def check_idle(site: Site) -> None:
    """Once its statistics are saved, an idle cluster puts nothing."""
    log = site.folder / "minio/backups" / OWN_URL.rsplit("/", 1)[1] / "log"
    counts: list[int] = []

    def is_quiet() -> bool:
        time.sleep(1)
        counts.append(len(list(log.iterdir())))
        return counts[-7:] == [counts[-1]] * 7

    wait_for("nothing more is put", is_quiet)


def check_embedded(site: Site) -> None:
    """The example, a server of one's own on the library."""
    program = Path(os.environ["LUMBUNG"]).parent / "examples/counter"
    site.run(f"cluster init {URL}-counters")
    addresses = [f"127.0.4.{number}" for number in (1, 2)]
    for host in addresses:
        line = f"{URL}-counters http://127.0.0.1:2379 {host} {host}:8082 {host}:8080"
        site.spawn(line.split(), "counter", {}, str(program))
        wait_for("it counts", lambda: urllib.request.urlopen(f"http://{host}:8080/rice"))  # noqa: B023
    counts = [
        urllib.request.urlopen(f"http://{host}:8080/rice", b"").read() for host in addresses * 2
    ]
    assert counts == [b"1", b"2", b"3", b"4"]


def check(site: Site) -> None:
    check_tokens(site, found_from_store(site))
    check_levels(site)
    check_unreachable(site)
    check_regions(site)
    check_embedded(site)
    check_idle(site)
    site.run(f"restore {OWN_URL} now")
    assert len(site.run("export now farm/sacks").splitlines()) == 20
    print("tokens outlive a failover, each level keeps its promise, and an SDK follows the regions")
