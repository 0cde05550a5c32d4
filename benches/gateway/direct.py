"""Loads a server in direct mode, which wrk cannot speak: one request in flight on each connection."""

import socket
import ssl
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from io import BufferedReader

ITEM_RESOURCE, CREATE, READ = 3, 1, 3
REQUEST_ID = b"\x4d\x00\x02\x01\x00\x00\x00"
AUTHORIZATION, DATE, DATABASE, CONTAINER, ITEM, PARTITION_KEY = 0x01, 0x03, 0x15, 0x16, 0x17, 0x2B


@dataclass
class Request:
    frame: bytes
    status: int
    # What the answer must hold.
    members: bytes


def own_server() -> ssl.SSLContext:
    """For a server that this program has just started, on loopback."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def frame(operation: int, texts: dict[int, str], payload: bytes = b"") -> bytes:
    head = struct.pack("<HH16x", ITEM_RESOURCE if operation else 0, operation) + REQUEST_ID
    head += struct.pack("<HBB", 0x02, 0, bool(payload))
    for token, text in texts.items():
        head += struct.pack("<HBH", token, 0x08, len(text)) + text.encode()
    head = struct.pack("<I", len(head) + 4) + head
    return head + struct.pack("<I", len(payload)) + payload if payload else head


def read_part(answers: BufferedReader, own_bytes: int) -> bytes:
    return answers.read(int.from_bytes(answers.read(4), "little") - own_bytes)


def load(
    port: int, connections: int, seconds: int, requests: Iterator[Request]
) -> tuple[int, float]:
    """Gives the number of answers, all of them right, and the seconds that they took."""
    with ExitStack() as stack:
        lines = []
        for _ in range(connections):
            plain = socket.create_connection(("127.0.0.1", port))
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            line = stack.enter_context(own_server().wrap_socket(plain))
            answers = stack.enter_context(line.makefile("rb"))
            line.sendall(frame(0, {}))
            read_part(answers, 4)
            lines.append((line, answers))
        count, began = 0, time.perf_counter()
        while time.perf_counter() < began + seconds:
            sent = [next(requests) for _ in lines]
            for (line, _), request in zip(lines, sent, strict=True):
                line.sendall(request.frame)
            for (_, answers), request in zip(lines, sent, strict=True):
                status = int.from_bytes(read_part(answers, 4)[:4], "little")
                item = read_part(answers, 0)
                if status != request.status or request.members not in item:
                    raise SystemExit(f"a wrong answer: {status} {item!r}")
            count += connections
        return count, time.perf_counter() - began
