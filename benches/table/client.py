"""The benchmark's entities, and the two ways of sending requests: singly, and through wrk."""

import base64
import hmac
import json
import subprocess
import sys
from collections.abc import Iterable
from contextlib import closing
from email.utils import formatdate
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

ACCOUNT = "bench"
KEY = b"a key that guards nothing"
PARTITION_ROWS = 1000
BATCH_ROWS = 100
HEADERS = {
    "x-ms-version": "2019-02-02",
    "accept": "application/json;odata=minimalmetadata",
    "content-type": "application/json",
}
Entity = dict[str, Any]
# A method, a target and a body.
Request = tuple[str, str, str]
# The status of a right answer, and a text in it.
Wanted = tuple[int, str]


def entity(number: int) -> Entity:
    """Its `serial` and `lot` are scattered, so that a filter on them finds rows far apart."""
    serial = number * 7919 % 100_003
    return {
        "PartitionKey": f"village{number // PARTITION_ROWS:03}",
        "RowKey": f"sack{number % PARTITION_ROWS:03}",
        "serial": serial,
        "lot": f"lot{serial % 1000}",
        "price": serial % 977 + 0.5,
        "dry": number % 3 == 0,
        "sown@odata.type": "Edm.DateTime",
        "sown": f"2026-03-{number % 28 + 1:02}T10:00:00.0000000Z",
        "note": f"harvest {number} was good; " * 5,
    }


def path_of(table: str, sack: Entity) -> str:
    return f"/{ACCOUNT}/{table}(PartitionKey='{sack['PartitionKey']}',RowKey='{sack['RowKey']}')"


def authorization(target: str, date: str) -> str:
    path = target.split("?")[0]
    signature = hmac.digest(KEY, f"{date}\n/{ACCOUNT}{path}".encode(), "sha256")
    return f"SharedKeyLite {ACCOUNT}:{base64.b64encode(signature).decode()}"


class Client:
    def __init__(self, port: int) -> None:
        self.port = port

    def call(self, method: str, target: str, body: str | None = None, **more: str) -> bytes:
        date = formatdate(usegmt=True)
        headers = HEADERS | {name.replace("_", "-"): value for name, value in more.items()}
        headers |= {"x-ms-date": date, "authorization": authorization(target, date)}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=600)) as connection:
            connection.request(method, target, body, headers)
            answer = connection.getresponse()
            text = answer.read()
        if answer.status >= 300 or answer.getheader("x-ms-continuation-NextPartitionKey"):
            sys.exit(f"{method} {target} got {answer.status}, or a page only: {text[:500]!r}")
        return text

    def fill(self, table: str, rows: int) -> None:
        self.call("POST", f"/{ACCOUNT}/Tables", json.dumps({"TableName": table}))
        insert = (
            "--changeset_1\r\ncontent-type: application/http\r\n"
            "content-transfer-encoding: binary\r\n\r\n"
            f"POST http://127.0.0.1:{self.port}/{ACCOUNT}/{table} HTTP/1.1\r\n"
            f"Content-Type: application/json\r\nAccept: {HEADERS['accept']}\r\n"
            "Prefer: return-no-content\r\n\r\n"
        )
        for first in range(0, rows, BATCH_ROWS):
            sacks = map(entity, range(first, first + BATCH_ROWS))
            body = "--batch_1\r\ncontent-type: multipart/mixed; boundary=changeset_1\r\n\r\n"
            body += "".join(f"{insert}{json.dumps(sack)}\r\n" for sack in sacks)
            body += "--changeset_1--\r\n--batch_1--\r\n"
            multipart = "multipart/mixed; boundary=batch_1"
            answer = self.call("POST", f"/{ACCOUNT}/$batch", body, content_type=multipart)
            if answer.count(b"HTTP/1.1 204") != BATCH_ROWS:
                sys.exit(f"a batch failed: {answer[:1000]!r}")

    def rate(
        self, requests: Iterable[Request], wanted: Wanted, connections: int, seconds: int
    ) -> float:
        """Right answers a second, to these requests in a round."""
        date, lines = formatdate(usegmt=True), []
        for method, target, body in requests:
            lines.append(f"{method}\t{target}\t{authorization(target, date)}\t{body}\n")
        command = f"wrk -t 1 -c {connections} -d {seconds} --timeout 60 -s load.lua".split()
        for name, value in (HEADERS | {"x-ms-date": date}).items():
            command += ["-H", f"{name}: {value}"]
        command += [f"http://127.0.0.1:{self.port}", "--", *map(str, wanted), "/dev/stdin"]
        here = Path(__file__).parent
        report = subprocess.check_output(command, cwd=here, input="".join(lines), text=True)
        answers, elapsed_seconds = report.split()[-2:]
        return int(answers) / float(elapsed_seconds)
