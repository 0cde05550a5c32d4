"""MinIO and Azurite, each with an empty bucket called `backups`, and etcd."""

import base64
import email.utils
import hmac
import os
import shutil
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path

SECRET = base64.b64encode(b"a test key that guards nothing at all").decode()
WRONG_SECRET = base64.b64encode(b"a key that the service has never seen").decode()


def wait_for(what: str, is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        try:
            if is_so():
                return
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError(f"gave up waiting until {what}")


def sign(text: str) -> str:
    return base64.b64encode(hmac.digest(base64.b64decode(SECRET), text.encode(), "sha256")).decode()


class Service:
    scheme: str
    secret_name: str
    variables: dict[str, str]
    process: subprocess.Popen[bytes]

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(self) -> None:
        raise NotImplementedError

    def spawn(self, command: str, **variables: str) -> None:
        self.process = subprocess.Popen(
            command.split(),
            cwd=self.folder,
            env=os.environ | variables | {"HOME": str(self.folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


class Minio(Service):
    scheme = "s3"
    secret_name = "AWS_SECRET_ACCESS_KEY"

    def start(self) -> None:
        endpoint = "http://127.0.0.1:9000"
        self.variables = {
            "AWS_ACCESS_KEY_ID": "granary-keeper",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": "true",
        }
        (self.folder / "minio/backups").mkdir(parents=True, exist_ok=True)
        self.spawn(
            "minio server minio --address :9000",
            MINIO_ROOT_USER="granary-keeper",
            MINIO_ROOT_PASSWORD=SECRET,
            MINIO_BROWSER="off",
            MINIO_UPDATE="off",
            MINIO_CALLHOME_ENABLE="off",
        )
        wait_for(
            "MinIO answers", lambda: urllib.request.urlopen(f"{endpoint}/minio/health/cluster")
        )


class Azurite(Service):
    scheme = "az"
    secret_name = "AZURE_STORAGE_KEY"
    endpoint = "http://127.0.0.1:10000/granary"

    def start(self) -> None:
        self.variables = {
            "AZURE_STORAGE_ACCOUNT": "granary",
            "AZURE_STORAGE_KEY": SECRET,
            "AZURE_STORAGE_ENDPOINT": self.endpoint,
            "AZURE_ALLOW_HTTP": "true",
        }
        self.spawn(
            "azurite-blob --location azurite --silent --disableTelemetry --skipApiVersionCheck",
            AZURITE_ACCOUNTS=f"granary:{SECRET}",
        )
        wait_for("Azurite answers", self.make_container)

    def make_container(self) -> bool:
        headers = {"x-ms-date": email.utils.formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
        lines = ["PUT", *[""] * 11, *(f"{name}:{value}" for name, value in headers.items())]
        signature = sign("\n".join([*lines, "/granary/granary/backups", "restype:container"]))
        headers["Authorization"] = f"SharedKey granary:{signature}"
        url = f"{self.endpoint}/backups?restype=container"
        try:
            urllib.request.urlopen(urllib.request.Request(url, headers=headers, method="PUT"))
        except urllib.error.HTTPError as error:
            return error.code == 409
        return True


class Etcd(Service):
    """One of three members."""

    PORTS = (2379, 2381, 2383)

    def __init__(self, folder: Path, port: int) -> None:
        super().__init__(folder)
        self.port = port

    def start(self) -> None:
        """Always with no data."""
        shutil.rmtree(self.folder / f"{self.port}.etcd", ignore_errors=True)
        peers = {port: f"http://127.0.0.1:{port + 1}" for port in self.PORTS}
        self.spawn(
            f"etcd --name {self.port} --listen-client-urls http://0.0.0.0:{self.port}"
            f" --advertise-client-urls http://127.0.0.1:{self.port}"
            f" --listen-peer-urls {peers[self.port]}"
            f" --initial-advertise-peer-urls {peers[self.port]}"
            f" --initial-cluster {','.join(f'{port}={url}' for port, url in peers.items())}"
        )

    def wait(self) -> None:
        health = f"http://127.0.0.1:{self.port}/health"
        wait_for("etcd answers", lambda: b"true" in urllib.request.urlopen(health).read())
