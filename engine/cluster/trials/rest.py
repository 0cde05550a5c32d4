"""Signed requests without an SDK, so without its retries."""

import email.utils
import http.client
import json
import ssl
import urllib.parse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from services import sign

PORT = 8081


def signed(method: str, path: str) -> dict[str, str]:
    segments = path.split("/") if path else [""]
    is_feed = len(segments) % 2 == 1
    kind, link = (segments[-1], segments[:-1]) if is_feed else (segments[-2], segments)
    date = email.utils.formatdate(usegmt=True)
    signature = sign(f"{method.lower()}\n{kind}\n{'/'.join(link)}\n{date.lower()}\n\n")
    token = urllib.parse.quote(f"type=master&ver=1.0&sig={signature}", "")
    return {"authorization": token, "x-ms-date": date, "content-type": "application/json"}


@dataclass
class Answer:
    status: int
    headers: dict[str, str]
    body: Any


class Rest:
    def __init__(self, host: str, timeout_seconds: float = 30) -> None:
        self.connection = http.client.HTTPConnection(host, PORT, timeout=timeout_seconds)

    @classmethod
    def over_tls(cls, host: str, certificate: Path) -> "Rest":
        rest, trust = cls(host), ssl.create_default_context(cafile=certificate)
        rest.connection = http.client.HTTPSConnection(host, PORT, timeout=30, context=trust)
        return rest

    def call(self, method: str, path: str, body: object = None, **headers: str) -> Answer:
        """`x_ms_name` stands for the header `x-ms-name`."""
        given = {name.replace("_", "-"): value for name, value in headers.items()}
        text = None if body is None else json.dumps(body).encode()
        try:
            self.connection.request(method, f"/{path}", text, signed(method, path) | given)
            response = self.connection.getresponse()
            answer = json.loads(response.read() or "null")
        except OSError:
            self.connection.close()
            raise
        return Answer(response.status, dict(response.getheaders()), answer)

    def write(self, container: str, key: str, item: object) -> Answer:
        headers = {"x_ms_documentdb_partitionkey": json.dumps([key])}
        return self.call(
            "POST", f"{container}/docs", item, x_ms_documentdb_is_upsert="true", **headers
        )

    def read(self, container: str, key: str, item_id: str, **headers: str) -> Answer:
        headers["x_ms_documentdb_partitionkey"] = json.dumps([key])
        return self.call("GET", f"{container}/docs/{item_id}", **headers)
