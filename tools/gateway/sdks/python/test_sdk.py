import pytest
from azure.core import MatchConditions
from azure.cosmos import CosmosClient, exceptions

# Most sacks are from the east, so that a split cuts through that prefix. Weights repeat.
SACKS = [
    {
        "id": f"{n:02}",
        "village": ["east", "east", "east", "eastern", "south"][n % 5],
        "farmer": f"farmer {n % 23}",
        "kg": n * 7 % 20,
    }
    for n in range(60)
]


def fill(sacks, items=SACKS):
    for sack in items:
        sacks.create_item(sack)


def key(sack):
    return [sack["village"], sack["farmer"]]


def own(item):
    return {name: value for name, value in item.items() if not name.startswith("_")}


def by_id(items):
    return sorted(map(own, items), key=lambda item: item["id"])


@pytest.mark.parametrize("server", [["127.0.0.1:0", "--tls"], ["[::1]:0", "--tls"]], indirect=True)
def test_a_client_connects_over_tls(server, monkeypatch):
    # The SDK checks the certificate of every host but localhost and 127.0.0.1.
    if not server.address.startswith("127.0.0.1"):
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(server.certificate))
    with CosmosClient.from_connection_string(server.connection_string) as client:
        client.create_database("farm")
        assert [database["id"] for database in client.list_databases()] == ["farm"]


def test_an_item_lives_through_every_verb(sacks, upset):
    fill(sacks)
    rice = {"id": "padi é+1", "village": "east", "farmer": "🌾", "kg": [2**63 - 1, 0.1, None]}
    made = sacks.create_item(rice)
    upset()
    assert sacks.read_item(rice["id"], key(rice)) == made
    assert own(made) == rice
    with pytest.raises(exceptions.CosmosResourceExistsError):
        sacks.create_item(rice)

    unchanged = {"etag": made["_etag"], "match_condition": MatchConditions.IfNotModified}
    assert sacks.replace_item(made, rice | {"kg": 1}, **unchanged)["kg"] == 1
    with pytest.raises(exceptions.CosmosAccessConditionFailedError):
        sacks.replace_item(made, rice, **unchanged)
    sacks.upsert_item(rice | {"kg": 2})
    patch = [{"op": "incr", "path": "/kg", "value": 3}]
    assert sacks.patch_item(rice["id"], key(rice), patch)["kg"] == 5

    sacks.delete_item(rice["id"], key(rice))
    with pytest.raises(exceptions.CosmosResourceNotFoundError):
        sacks.read_item(rice["id"], key(rice))


def test_a_prefix_query_gives_its_own_items_once(sacks, upset):
    def query():
        return sacks.query_items("SELECT * FROM c", partition_key=["east"], max_item_count=7)

    fill(sacks)
    east = [sack for sack in SACKS if sack["village"] == "east"]
    rows = query()
    first = next(rows)
    upset()
    assert by_id([first, *rows]) == east
    assert by_id(query()) == east


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_order_by_merges_the_partitions(sacks, upset, direction):
    def query():
        sql = f"SELECT * FROM c ORDER BY c.kg {direction}"
        return sacks.query_items(sql, enable_cross_partition_query=True, max_item_count=4)

    fill(sacks)
    weights = sorted((sack["kg"] for sack in SACKS), reverse=direction == "DESC")
    rows = query()
    first = [next(rows) for _ in range(10)]
    upset()
    for found in [first + list(rows), list(query())]:
        assert [sack["kg"] for sack in found] == weights
        assert by_id(found) == SACKS


def test_an_aggregate_covers_the_partitions(sacks, upset):
    def query():
        sql = "SELECT VALUE SUM(c.kg) FROM c"
        return list(sacks.query_items(sql, enable_cross_partition_query=True))

    fill(sacks)
    total = sum(sack["kg"] for sack in SACKS)
    assert query() == [total]
    upset()
    assert query() == [total]


def changes(sacks, **start):
    """All changes from `start`, and the token for those that come later."""
    found = list(sacks.query_items_change_feed(max_item_count=7, **start))
    return found, sacks.client_connection.last_response_headers["etag"]


def test_the_change_feed_resumes(sacks, upset):
    fill(sacks, SACKS[:30])
    found, token = changes(sacks, start_time="Beginning")
    assert by_id(found) == SACKS[:30]
    fill(sacks, SACKS[30:45])
    upset()
    fill(sacks, SACKS[45:])
    emptied = sacks.upsert_item(SACKS[0] | {"kg": -1})
    found, token = changes(sacks, continuation=token)
    assert by_id(found) == [own(emptied), *SACKS[30:]]
    assert changes(sacks, continuation=token)[0] == []


def test_the_feed_of_all_versions_resumes(sacks, upset):
    fill(sacks, SACKS[1:])
    _, token = changes(sacks, mode="AllVersionsAndDeletes")
    sacks.create_item(SACKS[0])
    sacks.upsert_item(SACKS[0])
    upset()
    sacks.delete_item(SACKS[0]["id"], key(SACKS[0]))
    found, _ = changes(sacks, continuation=token)
    kinds = [change["metadata"]["operationType"] for change in found]
    assert kinds == ["create", "replace", "delete"]
    assert own(found[0]["current"]) == SACKS[0]
