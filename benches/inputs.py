"""Times the same log lines through each of the daemon's inputs, beside TCP.

Needs systemd-journal-remote and the OpenTelemetry packages in .ci/requirements.txt.
"""

import json
import random
import socket
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from ratios import Bench
from running import Daemon, letters, require, scratch, serve

REMOTE = "/usr/lib/systemd/systemd-journal-remote"
OPTIONS = ("-", "--journal=journal", "--listen", "udp://127.0.0.1:0")
SERVICES = 20
LINES_IN_A_POST = 8000
POSTS_AT_ONCE = 4

Send = Callable[[Daemon], object]


def make_lines(count: int) -> list[str]:
    """Each holds the word `request` once, and is one of 200 messages."""
    draw = random.Random(1)
    words = [letters(rank) for rank in range(5000)]
    endings = [" ".join(draw.choices(words, k=6)) for _ in range(200)]
    return [
        f"INFO request {draw.getrandbits(48):012x}"
        f" from 10.0.{draw.randrange(256)}.{draw.randrange(256)}"
        f" took {draw.randrange(900)} ms: {draw.choice(endings)}"
        for _ in range(count)
    ]


def as_text(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def with_headers(lines: list[str]) -> list[str]:
    return [f"<14>Mar  2 09:00:01 web app{at % SERVICES}: {line}" for at, line in enumerate(lines)]


def over_tcp(text: bytes) -> Send:
    def send(daemon: Daemon) -> None:
        with socket.create_connection(daemon.listen) as connection:
            connection.sendall(text)

    return send


def over_udp(lines: list[str]) -> Send:
    datagrams = [line.encode() for line in with_headers(lines)]

    def send(daemon: Daemon) -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.connect(daemon.ports["udp"])
            for datagram in datagrams:
                sender.send(datagram)

    return send


def through_a_pipe(text: bytes) -> Send:
    def send(daemon: Daemon) -> None:
        assert daemon.process.stdin
        with open(daemon.process.stdin.fileno(), "wb", closefd=False) as pipe:
            pipe.write(text)

    return send


def posted(
    path: str, media_type: str, encode: Callable[[list[str]], bytes], lines: list[str]
) -> Send:
    starts = range(0, len(lines), LINES_IN_A_POST)
    bodies = [encode(lines[start : start + LINES_IN_A_POST]) for start in starts]

    def send(daemon: Daemon) -> None:
        def post(body: bytes) -> None:
            connection = HTTPConnection(*daemon.http)
            connection.request("POST", path, body, {"Content-Type": media_type})
            require(connection.getresponse().status == 200, f"POST {path}")
            connection.close()

        with ThreadPoolExecutor(POSTS_AT_ONCE) as posts:
            list(posts.map(post, bodies))

    return send


def as_protobuf(lines: list[str]) -> bytes:
    export = ExportLogsServiceRequest()
    for service in range(SERVICES):
        logs = export.resource_logs.add()
        logs.resource.attributes.add(key="service.name").value.string_value = f"app{service}"
        records = logs.scope_logs.add().log_records
        for line in lines[service::SERVICES]:
            records.add(time_unix_nano=time.time_ns(), severity_number=9).body.string_value = line
    return bytes(export.SerializeToString())


def as_json(lines: list[str]) -> bytes:
    def logs(service: int) -> object:
        name = {"key": "service.name", "value": {"stringValue": f"app{service}"}}
        labels = {"timeUnixNano": str(time.time_ns()), "severityNumber": 9}
        records = [{**labels, "body": {"stringValue": line}} for line in lines[service::SERVICES]]
        return {"resource": {"attributes": [name]}, "scopeLogs": [{"logRecords": records}]}

    return json.dumps({"resourceLogs": [logs(service) for service in range(SERVICES)]}).encode()


def in_a_journal(lines: list[str], folder: Path) -> Send:
    start = time.time_ns() // 1000 - len(lines)
    entries = (
        f"__REALTIME_TIMESTAMP={start + at}\n__MONOTONIC_TIMESTAMP={at + 1}\n_BOOT_ID={'1' * 32}\n"
        f"PRIORITY=6\n_SYSTEMD_UNIT=app{at % SERVICES}.service\n_HOSTNAME=web\nMESSAGE={line}\n\n"
        for at, line in enumerate(lines)
    )
    command = [REMOTE, f"--output={folder / 'all.journal'}", "-"]
    subprocess.run(command, input="".join(entries), text=True, capture_output=True, check=True)
    return lambda daemon: (daemon.watched.parent / "journal").symlink_to(folder)


def dropped(daemon: Daemon) -> int:
    series = daemon.open("/metrics").read().decode().splitlines()
    return sum(int(line.split()[-1]) for line in series if 'reason="dropped"' in line)


def taken_in(bench: Bench, send: Send, lines: int) -> float:
    """The seconds until COMMIT returns. Lines that UDP dropped are added at the same rate."""
    with scratch(bench.folder) as folder, serve(bench.binary, folder, *OPTIONS) as daemon:
        start = time.perf_counter()
        send(daemon)
        daemon.client.ask("COMMIT")
        seconds = time.perf_counter() - start
        counted = int(daemon.client.ask("COUNT", "request")[0])
        require(counted + dropped(daemon) == lines, f"{counted} of {lines} lines")
        return seconds * lines / counted


def measure(bench: Bench) -> None:
    lines = make_lines(500 * bench.megabytes)
    tcp = partial(taken_in, bench, over_tcp(as_text(lines)), len(lines))
    with scratch(bench.folder) as journal:
        inputs: dict[str, Callable[[], Send]] = {
            "TCP, with syslog headers": lambda: over_tcp(as_text(with_headers(lines))),
            "A pipe": lambda: through_a_pipe(as_text(lines)),
            "UDP syslog": lambda: over_udp(lines),
            "The journal": lambda: in_a_journal(lines, journal),
            "HTTP, text": lambda: posted("/api/v1/ingest", "text/plain", as_text, lines),
            "OTLP, protobuf": lambda: posted(
                "/v1/logs", "application/x-protobuf", as_protobuf, lines
            ),
            "OTLP, JSON": lambda: posted("/v1/logs", "application/json", as_json, lines),
        }
        for name, prepare in inputs.items():
            bench.compare({name: partial(taken_in, bench, prepare(), len(lines))}, "TCP", tcp)
