"""Uses the continuous backup as an operator would, against a real service. See ./run."""

import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

from rest import Rest
from services import SECRET, WRONG_SECRET, Azurite, Minio, Service, wait_for

GATEWAY = "http://127.0.0.1:8081"
SACKS = "dbs/farm/colls/sacks"


class Operator:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.url = f"{service.scheme}://backups/farm"
        self.log = service.folder / "log"
        self.log.touch()
        self.server: subprocess.Popen[bytes] | None = None
        self.ids: list[str] = []
        self.moments: list[tuple[str, list[str]]] = []

    def start(self, line: str, stdin: int | None, **variables: str) -> subprocess.Popen[bytes]:
        with self.log.open("a") as log:
            return subprocess.Popen(
                [os.environ["LUMBUNG"], *line.split()],
                cwd=self.service.folder,
                env=self.service.variables | {"LUMBUNG_KEY": SECRET} | variables,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def run(self, line: str, stdin: str = "") -> str:
        command = self.start(line, subprocess.PIPE)
        output = command.communicate(stdin.encode())[0].decode()
        assert command.returncode == 0, f"{line}: {output}"
        return output

    def is_refused(self, url: str, reason: str, **variables: str) -> None:
        logged = self.log.stat().st_size
        assert self.start(f"serve new --backup-to {url}", None, **variables).wait() == 1
        assert reason in self.log.read_bytes()[logged:].decode(), reason
        assert not (self.service.folder / "new").exists()

    def serve(self) -> None:
        self.server = self.start(f"serve data --backup-to {self.url}", None)
        wait_for("the first checkpoint is stored", lambda: self.metric("lag_seconds") == 0)

    def end(self, is_killed: bool) -> int | None:
        if self.server is None:
            return None
        (self.server.kill if is_killed else self.server.terminate)()
        return self.server.wait()

    def metric(self, name: str) -> float:
        lines = urllib.request.urlopen(f"{GATEWAY}/metrics").read().decode().splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)[f"lumbung_backup_{name}"])

    def write(self, name: str) -> None:
        """Creates items through the gateway, and remembers the moment after."""
        for item_id in (f"{name}-{number}" for number in range(20)):
            assert Rest("127.0.0.1").write(SACKS, item_id, {"id": item_id}).status == 201
            self.ids.append(item_id)
        self.moments.append((datetime.now(UTC).isoformat(), sorted(self.ids)))

    def load(self, name: str) -> None:
        """Imports items without the backup."""
        ids = [f"{name}-{number}" for number in range(500)]
        lines = "\n".join(json.dumps({"id": item_id}) for item_id in ids)
        self.run("import data farm/sacks - --partition-key /id", lines)
        self.ids += ids


def check(service: Service, operator: Operator) -> None:
    operator.load("seed")
    operator.is_refused(
        operator.url, "check the credentials", **{service.secret_name: WRONG_SECRET}
    )
    operator.is_refused(f"{service.scheme}://nowhere/farm", "nowhere")

    operator.serve()
    operator.write("rice")
    service.stop()
    operator.write("maize")
    wait_for("the outage shows", lambda: operator.metric("failing"))
    assert operator.metric("lag_seconds") > 0
    service.start()
    operator.write("millet")
    operator.write("sorghum")
    wait_for("the backup has caught up", lambda: operator.metric("lag_seconds") == 0)
    operator.end(is_killed=True)

    operator.serve()
    assert operator.metric("gaps_total") == 0
    operator.write("oats")
    assert operator.end(is_killed=False) == 0
    operator.load("barley")
    operator.run("compact data")
    operator.serve()
    assert operator.metric("gaps_total") == 1
    operator.write("rye")
    assert operator.end(is_killed=False) == 0
    operator.is_refused(operator.url, "the backup of another store")

    history = operator.run(f"restore {operator.url} --list").splitlines()
    assert [line.split()[0] for line in history] == ["restorable", "gap", "restorable"], history
    operator.run(f"verify {operator.url}")
    restores = [(f"--at {moment}", ids) for moment, ids in operator.moments]
    for number, (flags, ids) in enumerate([*restores, ("", sorted(operator.ids))]):
        operator.run(f"restore {operator.url} restored{number} {flags}")
        items = operator.run(f"export restored{number} farm/sacks").splitlines()
        assert sorted(json.loads(item)["id"] for item in items) == ids, flags
    log = operator.log.read_text()
    assert not any(secret in log for secret in (SECRET, WRONG_SECRET, "granary-keeper"))


def main() -> None:
    services = {"s3": Minio, "azure": Azurite}
    for name in sys.argv[1:] or services:
        with tempfile.TemporaryDirectory() as folder:
            service = services[name](Path(folder))
            operator = Operator(service)
            try:
                service.start()
                check(service, operator)
            except Exception:
                print(operator.log.read_text(), file=sys.stderr)
                raise
            finally:
                operator.end(is_killed=True)
                service.stop()
        print(f"{name}: {len(operator.moments) + 1} restores equal their moments")


if __name__ == "__main__":
    main()
