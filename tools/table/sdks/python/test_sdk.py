"""What a program does with `azure-data-tables`, with only its connection string changed."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from azure.core import MatchConditions
from azure.core.credentials import AzureSasCredential
from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceModifiedError
from azure.data.tables import (
    EdmType,
    EntityProperty,
    ResourceTypes,
    TableClient,
    TableServiceClient,
    TableTransactionError,
    generate_account_sas,
    generate_table_sas,
)

EVERY_TYPE = {
    "grain": "beras 'pulen' 🌾",
    "kg": 40,
    "grains": EntityProperty(2**63 - 1, EdmType.INT64),
    "price": 3.0,
    "dry": True,
    "sown": datetime(2026, 3, 1, 10, 0, 0, 123456, UTC),
    "lot": UUID(int=7),
    "seal": b"\x00\xff",
}


def sack(partition, row, **properties):
    return {"PartitionKey": partition, "RowKey": str(row), **properties}


def keys(entities):
    return [f"{entity['PartitionKey']}/{entity['RowKey']}" for entity in entities]


def test_every_type_is_kept_and_found_after_a_crash(server, sacks):
    sacks.create_entity(sack("east", 1, **EVERY_TYPE))
    sacks.create_entity(sack("east", 2))
    server.crash_and_restart()
    assert sacks.get_entity("east", "1") == sack("east", 1, **EVERY_TYPE)
    for name, value in EVERY_TYPE.items():
        parameters = {"value": getattr(value, "value", value)}
        assert keys(sacks.query_entities(f"{name} eq @value", parameters=parameters)) == ["east/1"]


# The SDK takes localhost for Cosmos DB, and then sends a merge in another way.
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("path", ["", "lumbung"])
def test_writes_keep_to_etags_at_each_form_of_address(server, sacks, host, path):
    endpoint = server.endpoint.replace("127.0.0.1", host) + path
    with TableClient(endpoint, "sacks", credential=server.credential) as table:
        table.upsert_entity(sack("é t", "it's", kg=1))
        with pytest.raises(ResourceExistsError):
            table.create_entity(sack("é t", "it's"))
        # Without metadata, the SDK makes the etag of the timestamp.
        bare = {"Accept": "application/json;odata=nometadata"}
        etag = table.get_entity("é t", "it's", headers=bare).metadata["etag"]
        unchanged = {"etag": etag, "match_condition": MatchConditions.IfNotModified}
        table.update_entity(sack("é t", "it's", dry=True), **unchanged)
        with pytest.raises(ResourceModifiedError):
            table.delete_entity("é t", "it's", **unchanged)
        table.submit_transaction([("upsert", sack("é t", "it's", kg=2))])
    assert list(sacks.list_entities()) == [sack("é t", "it's", kg=2, dry=True)]


def test_pages_come_in_order_across_a_crash(server, sacks):
    for partition in "cab":
        sacks.submit_transaction([("create", sack(partition, row, kg=row)) for row in range(4)])
    pages = sacks.query_entities("kg ne 2", results_per_page=4).by_page()
    assert keys(next(pages)) == ["a/0", "a/1", "a/3", "b/0"]
    server.crash_and_restart()
    assert [keys(page) for page in pages] == [["b/1", "b/3", "c/0", "c/1"], ["c/3"]]


def test_a_failed_transaction_names_its_operation(sacks):
    sacks.create_entity(sack("east", 1))
    with pytest.raises(TableTransactionError) as failure:
        sacks.submit_transaction([("create", sack("east", row)) for row in (3, 2, 1)])
    assert (failure.value.index, failure.value.error_code) == (2, "EntityAlreadyExists")
    assert keys(sacks.list_entities()) == ["east/1"]


def test_the_sdks_signatures_give_what_they_name_and_no_more(server, sacks):
    sacks.create_entity(sack("west", 1))
    soon = datetime.now(UTC) + timedelta(hours=1)
    token = generate_table_sas(
        server.credential, "sacks", permission="ra", expiry=soon, start_pk="east", end_pk="east"
    )
    with TableClient(server.endpoint, "sacks", credential=AzureSasCredential(token)) as table:
        table.submit_transaction([("create", sack("east", 1))])
        assert keys(table.list_entities()) == ["east/1"]
        with pytest.raises(HttpResponseError, match="AuthorizationFailure"):
            table.get_entity("west", "1")
        with pytest.raises(HttpResponseError, match="AuthorizationPermissionMismatch"):
            table.delete_entity("east", "1")

    token = generate_account_sas(server.credential, ResourceTypes(service=True), "l", soon)
    with TableServiceClient(server.endpoint, credential=AzureSasCredential(token)) as service:
        assert [table.name for table in service.list_tables()] == ["sacks"]
        with pytest.raises(HttpResponseError, match="AuthorizationResourceTypeMismatch"):
            service.delete_table("sacks")


@pytest.mark.parametrize("server", [["--tls"]], indirect=True)
def test_https_takes_a_signature_that_is_for_it_alone(server):
    trust = {"connection_verify": str(server.directory / "gateway" / "certificate.pem")}
    soon = datetime.now(UTC) + timedelta(hours=1)
    token = generate_table_sas(
        server.credential, "sacks", permission="r", expiry=soon, protocol="https"
    )
    with TableClient.from_connection_string(server.connection_string, "sacks", **trust) as table:
        table.create_table()
        table.create_entity(sack("east", 1))
    with TableClient.from_table_url(f"{server.endpoint}sacks?{token}", **trust) as table:
        assert keys(table.list_entities()) == ["east/1"]


def test_the_command_line_reads_and_backs_up_a_table_while_it_is_served(server, sacks, tmp_path):
    def lumbung(*arguments):
        output = subprocess.check_output([os.environ["LUMBUNG"], *arguments], text=True)
        return [json.loads(line) for line in output.splitlines()]

    for row in range(3):
        sacks.create_entity(sack("east", row, kg=row))
    sacks.upsert_entity(sack("east", 1, kg=40))
    sacks.delete_entity("east", "0")
    store, table, copy = server.directory, "TablesDB/sacks", tmp_path / "copy"
    assert lumbung("query", store, table, 'SELECT VALUE SUM(c.kg["$v"]) FROM c') == [42]
    assert [item["id"] for item in lumbung("changes", store, table)] == ["2", "1"]
    subprocess.run([os.environ["LUMBUNG"], "backup", store, copy], check=True)
    assert lumbung("export", copy, table) == lumbung("export", store, table)
