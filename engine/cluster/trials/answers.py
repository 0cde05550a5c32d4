"""Gives one store and a cluster of several shards the same random operations, and compares their answers."""

import json
import random
import signal
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from azure.cosmos import ContainerProxy, CosmosClient, PartitionKey
from azure.cosmos.exceptions import CosmosBatchOperationError, CosmosHttpResponseError

import direct
import nodes
import operating
from nodes import URL, Site, cut
from rest import Rest
from services import SECRET, wait_for

LINK = "dbs/farm/colls/sacks"
GRAINS = ["rice", "maize", "millet", "oats", "rye"]
COUNT_SACKS = """function () {
  const sacks = getContext().getCollection();
  sacks.queryDocuments(sacks.getSelfLink(), "SELECT VALUE COUNT(1) FROM c", (error, counts) => {
    getContext().getResponse().setBody(counts[0]);
  });
}"""
# Each with whether its order is defined.
QUERIES = {
    "SELECT * FROM c": False,
    "SELECT c.id, c.kg FROM c WHERE c.kg > 500": False,
    "SELECT VALUE c.id FROM c WHERE c.mill IN ('mill1', 'mill2', 'mill3')": False,
    "SELECT VALUE c.id FROM c WHERE c.mill = 'mill4'": False,
    "SELECT VALUE c.kg FROM c ORDER BY c.kg DESC": True,
    "SELECT VALUE c.kg FROM c ORDER BY c.kg OFFSET 5 LIMIT 9": True,
    "SELECT DISTINCT VALUE c.grain FROM c": False,
    "SELECT VALUE COUNT(1) FROM c": True,
    "SELECT VALUE SUM(c.kg) FROM c WHERE c.grain = 'rice'": True,
    "SELECT VALUE udf.double(c.kg) FROM c": False,
    "SELECT TOP 5 c.kg FROM c ORDER BY VectorDistance(c.place, [0, 0])": True,
    "SELECT VALUE c.id FROM c WHERE FullTextContains(c.grain, 'millet')": False,
}

Operation = Callable[[ContainerProxy], Any]


def plain(value: Any) -> Any:
    """Without system properties, which differ."""
    if isinstance(value, dict):
        is_own = ("etag", "eTag", "requestCharge", "metadata")
        return {k: plain(v) for k, v in value.items() if k[0] != "_" and k not in is_own}
    return [plain(part) for part in value] if isinstance(value, list) else value


def unordered(values: Any) -> list[str]:
    return sorted(json.dumps(plain(value), sort_keys=True) for value in values)


def make(client: CosmosClient) -> None:
    sacks = client.create_database("farm").create_container(
        "sacks",
        PartitionKey(["/mill", "/silo"], kind="MultiHash"),
        offer_throughput=30_000,
        unique_key_policy={"uniqueKeys": [{"paths": ["/kg"]}]},
        vector_embedding_policy={
            "vectorEmbeddings": [
                {
                    "path": "/place",
                    "dataType": "float32",
                    "dimensions": 2,
                    "distanceFunction": "euclidean",
                }
            ]
        },
        change_feed_policy={"retentionDuration": 60},
    )
    sacks.scripts.create_stored_procedure({"id": "count", "body": COUNT_SACKS})
    sacks.scripts.create_user_defined_function(
        {"id": "double", "body": "function (x) { return 2 * x; }"}
    )


def choose(rng: random.Random) -> Operation:
    key, name = [f"mill{rng.randrange(12)}", f"silo{rng.randrange(2)}"], str(rng.randrange(5))
    kg = rng.randrange(1000)
    item = {
        "id": name,
        "mill": key[0],
        "silo": key[1],
        "kg": kg,
        "place": [kg, 0],
        "grain": rng.choice(GRAINS),
    }
    batch: Any = [("upsert", (item,)), ("read", (str(rng.randrange(5)),))]
    text, is_ordered = rng.choice(list(QUERIES.items()))
    page = rng.choice([3, 100])

    def query(sacks: ContainerProxy) -> Any:
        found = sacks.query_items(text, enable_cross_partition_query=True, max_item_count=page)
        return list(found) if is_ordered else unordered(found)

    operations: list[tuple[int, Operation]] = [
        (8, lambda sacks: sacks.create_item(item)),
        (6, lambda sacks: sacks.upsert_item(item)),
        (2, lambda sacks: sacks.replace_item(name, item)),
        (
            2,
            lambda sacks: sacks.patch_item(
                name, key, [{"op": "set", "path": "/grain", "value": "rye"}]
            ),
        ),
        (2, lambda sacks: sacks.delete_item(name, key)),
        (3, lambda sacks: sacks.read_item(name, key)),
        (2, lambda sacks: list(sacks.execute_item_batch(batch, key))),
        (2, lambda sacks: sacks.scripts.execute_stored_procedure("count", key)),
        (1, lambda sacks: unordered(sacks.query_items("SELECT * FROM c", partition_key=key[:1]))),
        (1, lambda sacks: unordered(sacks.read_all_items(page))),
        (1, lambda sacks: unordered(sacks.query_items_change_feed(start_time="Beginning"))),
        (8, query),
    ]
    return rng.choices(
        [operation for _, operation in operations], [weight for weight, _ in operations]
    )[0]


def outcome(operation: Operation, sacks: ContainerProxy) -> Any:
    try:
        return plain(operation(sacks))
    except (CosmosHttpResponseError, CosmosBatchOperationError) as error:
        return error.status_code


def sacks_of(client: CosmosClient) -> ContainerProxy:
    return client.get_database_client("farm").get_container_client("sacks")


def all_versions(host: str, etag: str) -> tuple[list[Any], str]:
    """The whole container's changes, as a client that knows no ranges reads them."""
    rest, changes = Rest(host), list[Any]()
    headers = {
        "a_im": "Full-Fidelity Feed",
        "x_ms_cosmos_changefeed_wire_format_version": "2021-09-15",
    }
    while True:
        page = rest.call(
            "GET", f"{LINK}/docs", if_none_match=etag, x_ms_consistency_level="Strong", **headers
        )
        etag = page.headers["etag"]
        if page.status == 304:
            return changes, etag
        changes += page.body["Documents"]


def compare(site: Site) -> list[str]:
    """Returns the items that both end with."""
    site.spawn(["serve", "single", "--listen", "127.0.0.1:8081", "--no-throttle"], "single", {})
    wait_for("the store is served", lambda: Rest("127.0.0.1").call("GET", ""))
    single = CosmosClient("http://127.0.0.1:8081/", SECRET)
    clients = [node.client() for node in site.running()]
    make(single)
    make(clients[0])
    hosts = ["127.0.0.1", site.running()[1].host]
    etags = [all_versions(host, "*")[1] for host in hosts]
    rng, found = random.Random(1), 0
    for number in range(400):
        if number == 200:
            for client in (single, clients[1]):
                sacks_of(client).replace_throughput(90_000)
        operation = choose(rng)
        expected, got = (
            outcome(operation, sacks_of(client)) for client in (single, rng.choice(clients))
        )
        assert got == expected, f"operation {number} gives\n{got}, and not\n{expected}"
        assert expected not in (400, 500), f"operation {number} is refused"
        found += not isinstance(expected, int)
    assert found > 200
    histories = [
        unordered(all_versions(host, etag)[0]) for host, etag in zip(hosts, etags, strict=True)
    ]
    assert histories[0] == histories[1] and len(histories[0]) > 100

    path, sizes = f"{LINK}/trees", []
    for host in hosts:
        trees = Rest(host).call("GET", path).body["trees"]
        sizes.append(sum(tree["memtableBytes"] + len(tree["runs"]) > 0 for tree in trees))
    assert sizes[1] >= 5 and len(trees) == 9, sizes
    merged = {"x_ms_documentdb_isquery": "true", "x_lumbung_merge": "true"}
    refusal = Rest(hosts[1]).call(
        "POST", f"{LINK}/docs", {"query": "SELECT VALUE COUNT(1) FROM c"}, **merged
    )
    assert refusal.status == 400 and "several shards" in refusal.body["message"]
    return unordered(sacks_of(single).read_all_items())


def check_permissions(site: Site) -> None:
    first, second, third = site.running()
    user = first.client().get_database_client("farm").create_user({"id": "miller"})
    permission = {
        "id": "own",
        "permissionMode": "All",
        "resource": LINK,
        "resourcePartitionKey": ["mill1", "silo0"],
    }
    tokens = {LINK: user.create_permission(permission).properties["_token"]}
    for node in (second, third):
        sacks = sacks_of(CosmosClient(node.endpoint, tokens))
        item = {"id": "guarded", "mill": "mill1", "silo": "silo0"}
        sacks.create_item(item)
        sacks.delete_item("guarded", ["mill1", "silo0"])
        assert outcome(lambda sacks: sacks.create_item(item | {"mill": "mill2"}), sacks) == 403  # noqa: B023
    user.delete_permission("own")
    assert outcome(lambda sacks: sacks.create_item(item), sacks) in (401, 403)

    def permit(name: str, **more: Any) -> Any:
        on_item = {"id": "one", "permissionMode": "Read", "resource": f"{LINK}/docs/{name}"}
        return user.upsert_permission(on_item | more).properties

    # An item is found in whichever shard it is.
    keys = [[f"mill{number}", "silo0"] for number in range(8)]
    for key in keys:
        for name in (key[0], "twin"):
            item = {"id": name, "mill": key[0], "silo": key[1], "kg": name}
            sacks_of(first.client()).upsert_item(item)
        assert permit(key[0])["resourcePartitionKey"] == key
        assert permit("twin", resourcePartitionKey=key)["resourcePartitionKey"] == key
    for name in ("twin", "absent"):
        assert outcome(lambda _: permit(name), sacks) == 400  # noqa: B023
    for key in keys:
        for name in (key[0], "twin"):
            sacks_of(first.client()).delete_item(name, key)


def check_foreign_tokens(site: Site) -> None:
    """A token that is passed on to the shards is refused there, whatever its letters."""
    rest, text = Rest(site.running()[0].host), "é".encode().decode("latin-1")
    feed = {"a_im": "Incremental feed", "if_none_match": f"{text}.1.1"}
    for headers in ({"x_ms_continuation": f"1~{text}"}, feed):
        assert rest.call("GET", f"{LINK}/docs", **headers).status == 400


def check_session_across_split(site: Site) -> None:
    """A node that has yet to learn of a split does not hide what the session has written since."""
    link, added = "dbs/farm/colls/grown", site.add("west", "west")
    writers = site.settle()
    farm = writers[0].client().get_database_client("farm")
    grown = farm.create_container("grown", PartitionKey("/key"), offer_throughput=18_000)
    lagging = next(node for node in site.running() if node not in writers.values())
    assert Rest(lagging.host).read(link, "none", "none").status == 404
    with cut(lagging.bucket_host):
        grown.replace_throughput(60_000)
        for key in "abcd":
            written = Rest(writers[0].host).write(link, key, {"id": key, "key": key})
            token = written.headers["x-ms-session-token"]
            session = {"x_ms_consistency_level": "Session", "x_ms_session_token": token}
            assert Rest(lagging.host).read(link, key, key, **session).status in (200, 503)
    for node in added:
        assert node.end(signal.SIGTERM) == 0
    site.settle()


def check_restore(site: Site, items: list[str]) -> None:
    """The whole account comes back as of one moment, as another cluster."""
    moment = datetime.now(UTC).isoformat()
    site.running()[0].client().delete_database("farm")
    site.run(f"restore {URL} then --at {moment}")
    for node in site.running():
        assert node.end(signal.SIGTERM) == 0
    assert "as many" in site.attempt(f"cluster init {URL}-few --shards 2 --from then")[1]
    site.run(f"cluster init {URL}-again --shards 3 --from then")
    (node,) = site.add("west", url=f"{URL}-again")
    sacks = sacks_of(node.client())
    assert unordered(sacks.read_all_items()) == items
    sacks.create_item({"id": "later", "mill": "mill1", "silo": "silo9"})
    assert node.end(signal.SIGTERM) == 0


def main() -> None:
    with nodes.site() as site:
        site.run(f"cluster init {URL} --shards 3 --consistency strong")
        site.add("west", "west", "west")
        site.settle()
        items = compare(site)
        check_permissions(site)
        check_foreign_tokens(site)
        check_session_across_split(site)
        check_restore(site, items)
        print(
            f"a cluster of three shards answers as one store does, and restores its {len(items)} items"
        )
        operating.check(site)
        direct.check(site)


if __name__ == "__main__":
    main()
