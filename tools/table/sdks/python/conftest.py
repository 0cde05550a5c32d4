"""A server for each test, with the table `sacks`."""

import os
import subprocess

import pytest
from azure.core.credentials import AzureNamedKeyCredential
from azure.data.tables import TableServiceClient


class Server:
    def __init__(self, directory, *flags):
        self.directory = directory
        self.flags = flags
        self.listen_on("127.0.0.1:0")

    def listen_on(self, address):
        command = [os.environ["LUMBUNG"], "serve", self.directory, "--listen", "127.0.0.1:0"]
        command += ["--table-listen", address, *self.flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        _gateway, table = self.process.stdout.readline(), self.process.stdout.readline()
        self.connection_string = table.strip()
        settings = dict(field.split("=", 1) for field in table.split(";")[:-1])
        self.endpoint = settings["TableEndpoint"]
        self.credential = AzureNamedKeyCredential(settings["AccountName"], settings["AccountKey"])

    def crash(self):
        self.process.kill()
        self.process.communicate()

    def crash_and_restart(self):
        self.crash()
        self.listen_on(self.endpoint.split("/")[2])


@pytest.fixture
def server(request, tmp_path):
    server = Server(tmp_path / "store", *getattr(request, "param", []))
    yield server
    server.crash()


@pytest.fixture
def sacks(server):
    with TableServiceClient.from_connection_string(server.connection_string) as service:
        yield service.create_table("sacks")
