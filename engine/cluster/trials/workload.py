"""Clients of Microsoft's Python SDK that use every node at once, and what they must find afterwards."""

import itertools
import json
import random
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any

from azure.core import MatchConditions
from azure.core.exceptions import AzureError
from azure.cosmos import ContainerProxy, PartitionKey
from azure.cosmos.exceptions import CosmosHttpResponseError

from nodes import Node, Site

DATABASE, CONTAINER = "farm", "sacks"
LINK = f"dbs/{DATABASE}/colls/{CONTAINER}"
REGISTERS = [f"register{number}" for number in range(4)]
# So that the load leaves the two cores to the nodes.
PAUSE_SECONDS = 0.02
# What an outage may cause. Any other refusal is a wrong answer.
OUTAGE_STATUSES = {408, 503}


def is_outage(error: AzureError) -> bool:
    status = getattr(error, "status_code", None)
    return not isinstance(error, CosmosHttpResponseError) or not status or status in OUTAGE_STATUSES


class Workload:
    def __init__(self, site: Site, ranges: int) -> None:
        self.site = site
        self.is_over = threading.Event()
        self.numbers = itertools.count(1)
        self.history: list[dict[str, Any]] = []
        self.acknowledged: dict[str, str] = {}
        self.consumed: set[str] = set()
        self.feed_token: str | None = None
        self.expiries = self.refusals = 0
        self.errors: list[Exception] = []
        self.local = threading.local()
        database = site.running()[0].client().create_database(DATABASE)
        self.sacks = database.create_container(
            CONTAINER,
            PartitionKey("/key"),
            default_ttl=-1,
            offer_throughput=6000 * ranges,
            unique_key_policy={"uniqueKeys": [{"paths": ["/number"]}]},
        )
        for key in REGISTERS:
            self.sacks.create_item({"id": key, "key": key, "number": 0})
        steps = [self.use_register] * 4 + [self.append] * 2 + [self.consume, self.watch_expiry]
        self.threads = [
            threading.Thread(target=self.repeat, args=[step], daemon=True) for step in steps
        ]
        for thread in self.threads:
            thread.start()

    def container(self, level: str = "Session") -> ContainerProxy:
        """On any node, also one that is about to fail."""
        node: Node = random.choice(self.site.running() or self.site.nodes)
        known = vars(self.local)
        if (name := f"{node.name} {level}") not in known:
            client = node.client(consistency_level=level, retry_total=2, retry_connect=0)
            known[name] = client.get_database_client(DATABASE).get_container_client(CONTAINER)
        container: ContainerProxy = known[name]
        return container

    def repeat(self, step: Callable[[], None]) -> None:
        while not self.is_over.wait(PAUSE_SECONDS):
            try:
                step()
            except AzureError as error:
                self.refusals += getattr(error, "status_code", None) in OUTAGE_STATUSES
                if not is_outage(error):
                    self.errors.append(error)
            except Exception as error:  # noqa: BLE001 - the main thread raises it
                self.errors.append(error)

    def record(self, call: dict[str, Any], make: Callable[[], Any]) -> Any:
        call |= {"BeganNanos": time.monotonic_ns(), "Outcome": "unknown"}
        try:
            answer = make()
            call |= {"Outcome": "done", "Value": answer["number"]}
            return answer
        except CosmosHttpResponseError as error:
            if error.status_code != 412:
                raise
            call["Outcome"] = "refused"
        finally:
            call["EndedNanos"] = time.monotonic_ns()
            if call["Kind"] != "read" or call["Outcome"] == "done":
                self.history.append(call)

    def use_register(self) -> None:
        key, number = random.choice(REGISTERS), next(self.numbers)
        reader, writer = self.container("Strong"), self.container("Strong")
        old = self.record({"Key": key, "Kind": "read"}, lambda: reader.read_item(key, key))
        new, call = {"id": key, "key": key, "number": number}, {"Key": key, "Value": number}
        if number % 2:
            self.record(call | {"Kind": "write"}, lambda: writer.upsert_item(new))
            return
        condition = {"etag": old["_etag"], "match_condition": MatchConditions.IfNotModified}
        call |= {"Kind": "swap", "Expected": old["number"]}
        self.record(call, lambda: writer.replace_item(key, new, **condition))

    def append(self) -> None:
        """Its session reads the item on another node, and its unique value is taken everywhere."""
        number = next(self.numbers)
        item = {"id": f"sack{number}", "key": f"mill{number % 50}", "number": number}
        created = self.container().create_item(item)
        self.acknowledged[created["id"]] = created["_etag"]
        token = created.get_response_headers()["x-ms-session-token"]
        found = self.container().read_item(created["id"], created["key"], session_token=token)
        assert found["_etag"] == created["_etag"]
        try:
            self.container().create_item(item | {"id": f"twin{number}"})
            raise AssertionError(f"the unique value {number} is taken twice")
        except CosmosHttpResponseError as error:
            if error.status_code != 409:
                raise

    def consume(self, container: ContainerProxy | None = None) -> None:
        container = container or self.container()
        start: dict[str, Any] = {"start_time": "Beginning"}
        start = {"continuation": self.feed_token} if self.feed_token else start
        changes = [change["id"] for change in container.query_items_change_feed(**start)]
        self.consumed.update(changes)
        self.feed_token = container.client_connection.last_response_headers["etag"]
        time.sleep(10 * PAUSE_SECONDS)

    def watch_expiry(self) -> None:
        """Once any node has said that an item is gone, none shows it."""
        number = next(self.numbers)
        key, misses = f"brief{number}", 0
        made = self.container().create_item({"id": key, "key": key, "number": number, "ttl": 2})
        token = made.get_response_headers()["x-ms-session-token"]
        while misses < 10 and not self.is_over.wait(2 * PAUSE_SECONDS):
            began = time.time()
            try:
                self.container().read_item(key, key, session_token=token)
                assert misses == 0 and began < made["_ts"] + 2, f"{key} is shown after its expiry"
            except AzureError as error:
                if getattr(error, "status_code", None) == 404:
                    assert time.time() >= made["_ts"] + 2, f"{key} is gone before its expiry"
                    misses += 1
                elif not is_outage(error):
                    raise
        self.expiries += misses > 0

    def finish(self) -> str:
        self.is_over.set()
        for thread in self.threads:
            thread.join()
        if self.errors:
            raise ExceptionGroup("clients were given wrong answers", self.errors[:5])
        for node in self.site.running():
            client = node.client(consistency_level="Strong")
            sacks = client.get_database_client(DATABASE).get_container_client(CONTAINER)
            stored = {item["id"]: item["_etag"] for item in sacks.read_all_items(1000)}
            lost = self.acknowledged.items() - stored.items()
            assert not lost, f"{node.name} lacks {lost}"
        self.consume(sacks)
        skipped = self.acknowledged.keys() - self.consumed
        assert not skipped, f"the feed has skipped {skipped}"
        assert is_linearizable(self.history), "strong calls are not linearizable"
        assert not is_linearizable(with_stale_read(self.history)), "the checker misses a stale read"
        return (
            f"none of {len(self.acknowledged)} acknowledged items is lost or skipped by the feed,"
            f" {len(self.history)} strong calls are linearizable,"
            f" and none of {self.expiries} expired items came back"
        )


def is_linearizable(history: list[dict[str, Any]]) -> bool:
    # A write of unknown outcome that no one saw can be taken never to have happened. Leaving those
    # out hides no fault, unless a refusal rests on one, and keeps the search small.
    seen = {call["Value"] for call in history if call["Kind"] == "read"}
    refusals = [call for call in history if call["Outcome"] == "refused"]

    def matters(call: dict[str, Any]) -> bool:
        margin = 2_000_000_000
        during = range(call["BeganNanos"], call["EndedNanos"] + margin)
        return call["Value"] in seen or any(
            other["Key"] == call["Key"] and other["EndedNanos"] in during for other in refusals
        )

    calls = [call for call in history if call["Outcome"] != "unknown" or matters(call)]
    checked = subprocess.run(
        "linearizable", input=json.dumps(calls).encode(), capture_output=True, check=False
    )
    assert checked.returncode == 0 or b"Illegal" in checked.stdout, checked.stdout
    return checked.returncode == 0


def with_stale_read(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Its beginning, and then a read of the value that a register was made with."""
    written = next(
        call for call in history if call["Kind"] == "write" and call["Outcome"] == "done"
    )
    after = written["EndedNanos"] + 1
    stale = written | {"Kind": "read", "Value": 0, "BeganNanos": after, "EndedNanos": after + 1}
    return [call for call in history if call["BeganNanos"] < after] + [stale]
