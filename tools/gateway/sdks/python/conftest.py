"""A server for each test, with a container that the test can split, or restart the server under."""

import os
import re
import subprocess

import pytest
from azure.cosmos import CosmosClient, PartitionKey


class Server:
    def __init__(self, directory, address, *flags):
        self.command = [os.environ["LUMBUNG"], "serve", directory, *flags, "--listen"]
        self.certificate = directory / "gateway" / "certificate.pem"
        self.start(address)

    def start(self, address):
        self.process = subprocess.Popen([*self.command, address], stdout=subprocess.PIPE, text=True)
        self.connection_string = self.process.stdout.readline().strip()
        self.address = re.search("//(.*?)/", self.connection_string)[1]

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def restart(self):
        self.kill()
        self.start(self.address)


@pytest.fixture
def server(request, tmp_path):
    server = Server(tmp_path, *getattr(request, "param", ["127.0.0.1:0"]))
    yield server
    server.kill()


@pytest.fixture
def sacks(server):
    with CosmosClient.from_connection_string(server.connection_string) as client:
        yield client.create_database("farm").create_container(
            "sacks",
            PartitionKey(["/village", "/farmer"], kind="MultiHash"),
            offer_throughput=12_000,
            change_feed_policy={"retentionDuration": 10},
        )


@pytest.fixture(params=["split", "restart", "split and restart"])
def upset(request, server, sacks):
    """Changes the server behind the back of `sacks`, which keeps its connections and ranges."""

    def upset():
        if "split" in request.param:
            # Clients of one endpoint share what they know of its ranges.
            elsewhere = server.connection_string.replace("127.0.0.1", "localhost")
            with CosmosClient.from_connection_string(elsewhere) as operator:
                container = operator.get_database_client("farm").get_container_client("sacks")
                assert len(list(container.read_feed_ranges())) == 2
                container.replace_throughput(60_000)
                assert len(list(container.read_feed_ranges(force_refresh=True))) >= 6
        if "restart" in request.param:
            server.restart()

    return upset
