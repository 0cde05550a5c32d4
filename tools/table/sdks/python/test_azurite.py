"""Random operations on Lumbung and on Azurite, whose answers must be the same.

They keep to what both dialects have. So each property has one type, since Azurite compares across
types as JavaScript does. GUIDs and binary values are only tested for equality, since it orders
their base64, and times are whole milliseconds. The answers are compared without what `$select`
finds missing, which only Lumbung shows, as null.
"""

import os
import socket
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from uuid import UUID

import pytest
from azure.core import MatchConditions
from azure.core.credentials import AzureNamedKeyCredential
from azure.core.exceptions import HttpResponseError
from azure.data.tables import EdmType, EntityProperty, TableServiceClient

SEEDS = range(*map(int, os.environ.get("LUMBUNG_TABLE_SEEDS", "0..2").split("..")))
STEPS = 400
PARTITIONS = ["east", "east 2", "West", "é"]
ROWS = ["1", "10", "2", "a", "a-b", "Z", "ü"]
START = datetime(2026, 3, 1, tzinfo=UTC)
# For each property its values, and their literals.
VALUES = {
    "kg": [(n, str(n)) for n in (-(2**31), -1, 0, 7, 40, 2**31 - 1)],
    "grains": [(EntityProperty(n, EdmType.INT64), f"{n}L") for n in (-5, 9, 2**53 + 1, 2**63 - 1)],
    "price": [(x, str(x)) for x in (-2.5, 0.1, 3.0, 1234.5678)],
    "grain": [(s, "'" + s.replace("'", "''") + "'") for s in ("", "Rice", "it's", "rice", "é & ü")],
    "dry": [(False, "false"), (True, "true")],
    "sown": [
        (time, f"datetime'{time:%Y-%m-%dT%H:%M:%S.%f}Z'")
        for time in (START + timedelta(milliseconds=n) for n in (-(10**12), 0, 1, 10**9))
    ],
    "lot": [(guid, f"guid'{guid}'") for guid in (UUID(int=1), UUID(int=2**127))],
    "seal": [(seal, f"X'{seal.hex()}'") for seal in (b"\x00", b"\xfe\xff")],
}


@pytest.fixture(scope="module")
def azurite():
    key = "YSBrZXkgdGhhdCBndWFyZHMgbm90aGluZw=="
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    command = [Path(__file__).parent.parent / "azurite/node_modules/.bin/azurite-table"]
    command += ["--disableTelemetry", "--inMemoryPersistence", "--silent", "--tablePort", port]
    environment = os.environ | {"AZURITE_ACCOUNTS": f"peer:{key}"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("successfully started" in line for line in process.stdout)
            endpoint = f"http://127.0.0.1:{port}/peer"
            yield TableServiceClient(endpoint, credential=AzureNamedKeyCredential("peer", key))
        finally:
            process.kill()


class Side:
    """One server's table, with the etags that it has given for each key."""

    def __init__(self, table):
        self.table = table
        self.etags = {}

    def condition(self, entity, age):
        """Asks for the newest etag of the key if `age` is 1, the one before if 2, or for none."""
        etags = self.etags.get(key_of(entity), [])
        if not 0 < age <= len(etags):
            return {}
        return {"etag": etags[-age], "match_condition": MatchConditions.IfNotModified}

    def note(self, entity, answer):
        if answer and answer.get("etag"):
            self.etags.setdefault(key_of(entity), []).append(answer["etag"])

    def options(self, verb, entity, mode, age):
        options = {"mode": mode} if verb in ("update", "upsert") else {}
        return options | (self.condition(entity, age) if verb in ("update", "delete") else {})

    def write(self, verb, entity, mode, age):
        method = getattr(self.table, f"{verb}_entity")
        self.note(entity, method(entity, **self.options(verb, entity, mode, age)))

    def batch(self, writes):
        operations = [(write[0], write[1], self.options(*write)) for write in writes]
        for write, answer in zip(writes, self.table.submit_transaction(operations), strict=True):
            self.note(write[1], answer)

    def read(self, partition, row):
        entity = self.table.get_entity(partition, row)
        return typed(entity), entity.metadata["etag"] == self.etags[partition, row][-1]

    def query(self, text, select, top):
        found = self.table.query_entities(text, select=select, results_per_page=top)
        return [[typed(entity) for entity in page] for page in found.by_page()]

    def outcome(self, method, *arguments):
        try:
            return getattr(self, method)(*arguments)
        except HttpResponseError as error:
            return error.status_code


def key_of(entity):
    return entity["PartitionKey"], entity["RowKey"]


def typed(entity):
    return {name: (type(value), value) for name, value in entity.items() if value is not None}


def random_write(random, partition, row):
    names = random.sample(list(VALUES), random.randrange(len(VALUES)))
    entity = {name: random.choice(VALUES[name])[0] for name in names}
    entity |= {"PartitionKey": partition, "RowKey": row}
    verb = random.choice(["create", "update", "upsert", "upsert", "delete"])
    return verb, entity, random.choice(["merge", "replace"]), random.choice([0, 0, 1, 1, 2])


def random_filter(random, depth):
    if depth > 0:
        left, right = random_filter(random, depth - 1), random_filter(random, depth - 1)
        return random.choice([f"({left}) and ({right})", f"{left} or {right}", f"not ({left})"])
    keys = {"PartitionKey": PARTITIONS, "RowKey": ROWS}
    name = random.choice([*keys, *keys, *VALUES])
    literal = f"'{random.choice(keys[name])}'" if name in keys else random.choice(VALUES[name])[1]
    operators = ["eq", "ne"] if name in ("lot", "seal") else ["eq", "ne", "lt", "le", "gt", "ge"]
    return f"{name} {random.choice(operators)} {literal}"


def random_step(random):
    partition, row = random.choice(PARTITIONS), random.choice(ROWS)
    match random.choice(["write", "write", "write", "batch", "read", "query", "query"]):
        case "write":
            return "write", *random_write(random, partition, row)
        case "batch":
            rows = random.sample(ROWS, random.randint(1, 3))
            return "batch", [random_write(random, partition, row) for row in rows]
        case "read":
            return "read", partition, row
        case "query":
            select = random.choice([None, None, ["RowKey", *random.sample(list(VALUES), 2)]])
            text = random_filter(random, random.randrange(3))
            return "query", text, select, random.choice([None, None, 5])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_operations_agree(server, sacks, azurite, seed):
    random, ours, theirs = Random(seed), Side(sacks), Side(azurite.create_table(f"sacks{seed}"))
    for number in range(STEPS):
        step = random_step(random)
        assert ours.outcome(*step) == theirs.outcome(*step), f"step {number}: {step}"
        if number == STEPS // 2:
            server.crash_and_restart()
    everything = ours.query("", None, None)
    assert everything == theirs.query("", None, None)
    assert len(everything[0]) > len(ROWS)
