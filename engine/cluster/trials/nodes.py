"""A cluster of real processes on MinIO and etcd, and what can befall each of them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from azure.cosmos import CosmosClient

from rest import PORT
from services import SECRET, Etcd, Minio, wait_for

URL = "s3://backups/farm"


class Node:
    """It reaches the bucket and etcd at addresses of its own, so that it can be cut off from either."""

    def __init__(self, site: "Site", number: int, region: str, url: str = URL) -> None:
        self.site, self.region, self.url = site, region, url
        self.host, self.bucket_host, self.etcd_host = (f"127.0.{n}.{number}" for n in (1, 2, 3))
        self.name, self.endpoint = f"{self.host}:8082", f"http://{self.host}:{PORT}/"
        self.folder = site.folder / f"node{number}"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, *flags: str) -> None:
        etcd = ",".join(f"http://{self.etcd_host}:{port}" for port in Etcd.PORTS)
        line = f"serve {self.folder} --cluster {self.url} --etcd {etcd} --advertise {self.name}"
        line += f" --region {self.region} --listen {self.host}:{PORT} --no-throttle"
        variables = {"AWS_ENDPOINT_URL": f"http://{self.bucket_host}:9000"}
        self.process = self.site.spawn([*line.split(), *flags], self.folder.name, variables)

    def wait(self) -> None:
        def is_ready() -> object:
            assert self.process and self.process.poll() is None, f"{self.name} has exited"
            return urllib.request.urlopen(f"{self.endpoint}ready")

        wait_for(f"{self.name} is ready", is_ready)

    def send(self, number: signal.Signals) -> None:
        assert self.process
        self.process.send_signal(number)

    def end(self, number: signal.Signals = signal.SIGKILL) -> int | None:
        process, self.process = self.process, None
        if process is None:
            return None
        process.send_signal(number)
        return process.wait()

    def wipe(self) -> None:
        self.end()
        shutil.rmtree(self.folder)

    def client(self, **options: Any) -> CosmosClient:
        options = {"enable_endpoint_discovery": False} | options
        return CosmosClient(self.endpoint, SECRET, **options)


class Site:
    """The bucket, etcd and the nodes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.minio = Minio(folder)
        self.etcd = [Etcd(folder, port) for port in Etcd.PORTS]
        self.nodes: list[Node] = []
        self.processes: list[subprocess.Popen[bytes]] = []

    def spawn(
        self, arguments: list[str], log: str, variables: dict[str, str], program: str = ""
    ) -> subprocess.Popen[bytes]:
        with (self.folder / f"{log}.log").open("a") as errors:
            process = subprocess.Popen(
                [program or os.environ["LUMBUNG"], *arguments],
                cwd=self.folder,
                env=self.minio.variables
                | {"LUMBUNG_KEY": SECRET, "PATH": os.environ["PATH"]}
                | variables,
                stdout=subprocess.PIPE if log == "commands" else errors,
                stderr=errors,
            )
        self.processes.append(process)
        return process

    def attempt(self, line: str, **variables: str) -> tuple[int, str]:
        """The command's exit code, and its output or else its last message."""
        command = self.spawn(line.split(), "commands", variables)
        output = command.communicate()[0].decode()
        messages = (self.folder / "commands.log").read_text().splitlines()
        return command.returncode, output or "".join(messages[-1:])

    def run(self, line: str) -> str:
        code, output = self.attempt(line)
        assert code == 0, f"{line}: {output}"
        return output

    def running(self) -> list[Node]:
        return [node for node in self.nodes if node.process]

    def steer(self, line: str) -> str:
        return self.run(f"cluster {line} --node {self.running()[0].name}")

    def add(self, *regions: str, url: str = URL) -> list[Node]:
        first = len(self.nodes) + 1
        added = [Node(self, first + place, region, url) for place, region in enumerate(regions)]
        self.nodes += added
        start(added)
        return added

    def status(self) -> Any:
        return json.loads(self.attempt(f"cluster status --json --node {self.running()[0].name}")[1])

    def holders(self, role: str) -> dict[int, list[Node]]:
        named, found = {node.name: node for node in self.nodes}, dict[int, list[Node]]()
        for node in self.status()["nodes"]:
            for shard in node["shards"]:
                if shard["role"] == role:
                    found.setdefault(shard["shard"], []).append(named[node["name"]])
        return found

    def settle(self) -> dict[int, Node]:
        """Waits until all nodes are well and each shard has stayed with one writer, and gives those."""
        looks: list[dict[int, list[Node]]] = []

        def is_settled() -> bool:
            status = self.status()
            shards = [shard for node in status["nodes"] for shard in node["shards"]]
            is_well = len(status["nodes"]) == len(self.running()) and not any(
                part["error"] or part.get("role") == "starting" for part in shards + status["nodes"]
            )
            looks.append(self.holders("writer") if is_well else {})
            counts = [len(writers) for writers in looks[-1].values()]
            has_writers = counts == [1] * (status["shards"] + (status["shards"] > 1))
            return has_writers and looks[-3:] == [looks[-1]] * 3

        wait_for("the cluster has settled", is_settled)
        return {shard: writers[0] for shard, writers in looks[-1].items()}

    def start_etcd(self) -> None:
        for member in self.etcd:
            member.start()
        for member in self.etcd:
            member.wait()


def start(nodes: list[Node]) -> None:
    for node in nodes:
        node.start()
    for node in nodes:
        node.wait()


def rule(line: str) -> None:
    subprocess.run(["ip", "rule", *line.split()], check=True)


@contextlib.contextmanager
def cut(*hosts: str) -> Iterator[None]:
    """Drops all packets to these addresses, so that open connections hang."""
    for host in hosts:
        rule(f"add pref 10 to {host} blackhole")
    try:
        yield
    finally:
        for host in hosts:
            rule(f"del pref 10 to {host} blackhole")


@contextlib.contextmanager
def site() -> Iterator[Site]:
    # The rule for local addresses comes first, unless it is moved.
    rule("add pref 100 lookup local")
    rule("del pref 0")
    with tempfile.TemporaryDirectory() as folder:
        made = Site(Path(folder))
        try:
            made.minio.start()
            made.start_etcd()
            yield made
            logs = "".join(log.read_text() for log in made.folder.glob("*.log"))
            assert SECRET not in logs and "panicked" not in logs
        except BaseException:
            for log in sorted(made.folder.glob("*.log")):
                print(
                    f"== {log.name}", *log.read_text().splitlines()[-40:], sep="\n", file=sys.stderr
                )
            raise
        finally:
            services = [getattr(service, "process", None) for service in (made.minio, *made.etcd)]
            for process in filter(None, [*made.processes, *services]):
                process.kill()
                process.wait()
