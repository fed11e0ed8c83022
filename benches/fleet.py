#!/usr/bin/env python3
"""Measures what --cluster costs: ingest speed, visibility, and the server's work per word.

    benches/fleet.py ingest BINARY CORPUS...
    benches/fleet.py visibility BINARY
    benches/fleet.py sizing BINARY

It starts its own valkey-server on loopback.
"""

import argparse
import random
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from running import Daemon, Resp, letters, require, serve

PATIENCE_SECONDS = 600


@dataclass
class Fleet:
    binary: Path
    port: int
    server: Resp

    @contextmanager
    def node(self, name: str, joined: bool = True, backlog: str = "") -> Iterator[Daemon]:
        options = ["--cluster", f"redis://127.0.0.1:{self.port}", "--node", name] if joined else []
        with TemporaryDirectory() as folder:
            Path(folder, "logs").mkdir()
            Path(folder, "logs/backlog").write_text(backlog)
            with serve(self.binary, Path(folder), *options) as daemon:
                daemon.client.ask("COMMIT")
                if joined:
                    wait_until(lambda: not ask(daemon, "COUNT a CLUSTER").startswith("ERR"))
                yield daemon

    def counters(self) -> list[float]:
        """Bytes received, processor seconds and bytes of memory, by the server's own account."""
        lines = self.server.ask("INFO")[0].splitlines()
        info = dict(line.split(":", 1) for line in lines if ":" in line)
        seconds = float(info["used_cpu_user"]) + float(info["used_cpu_sys"])
        buffers = float(info["mem_clients_normal"])
        return [float(info["total_net_input_bytes"]), seconds, float(info["used_memory"]) - buffers]

    def since(self, before: list[float], share: float) -> list[float]:
        return [(now - then) / share for now, then in zip(self.counters(), before, strict=True)]


@contextmanager
def fleet(binary: Path) -> Iterator[Fleet]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["valkey-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    # Its histograms, one for each command, would pass for the memory of the first words.
    command += ["--latency-tracking", "no"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stdout or [] if "Ready to accept" in line)
            yield Fleet(binary, port, Resp(("127.0.0.1", port)))
        finally:
            process.kill()


def ask(daemon: Daemon, line: str) -> str:
    """The plain answer, which may be an error."""
    with socket.create_connection(daemon.query) as connection:
        connection.sendall(f"{line}\nQUIT\n".encode())
        return connection.makefile(encoding="utf-8").read().removesuffix("OK\n\n").strip()


def send(daemon: Daemon, text: str) -> None:
    with socket.create_connection(daemon.listen) as connection:
        connection.sendall(text.encode())


def wait_until(condition: Callable[[], bool], pause: float = 0.01) -> float:
    start = time.perf_counter()
    while not condition():
        require(time.perf_counter() - start < PATIENCE_SECONDS, "the fleet never caught up")
        time.sleep(pause)
    return time.perf_counter() - start


def flood(daemon: Daemon, corpus: Path, seconds: float) -> float:
    """MB/s of sending whole copies of a corpus for at least `seconds`, until COMMIT returns."""
    start, sent = time.perf_counter(), 0
    with socket.create_connection(daemon.listen) as connection:
        while time.perf_counter() - start < seconds:
            with corpus.open("rb") as text:
                sent += connection.sendfile(text)
    daemon.client.ask("COMMIT")
    return sent / 1e6 / (time.perf_counter() - start)


def catch_up(daemon: Daemon) -> float:
    """Seconds until the fleet's first thousand totals are the daemon's."""
    expected = ask(daemon, "TOP 1000")
    return wait_until(lambda: ask(daemon, "TOP 1000 CLUSTER") == expected, pause=0.2)


def ingest(binary: Path, corpora: list[Path], seconds: float, runs: int) -> None:
    print("| Corpus | Alone, MB/s | With `--cluster`, MB/s | Ratio | Totals catch up in |")
    print("|---|---|---|---|---|")
    for corpus in corpora:
        alone, joined, delays = [], [], []
        for _ in range(runs):
            with fleet(binary) as servers:
                with servers.node("a", joined=False) as daemon:
                    alone.append(flood(daemon, corpus, seconds))
                with servers.node("a") as daemon:
                    joined.append(flood(daemon, corpus, seconds))
                    delays.append(catch_up(daemon))
        slow, fast = median(joined), median(alone)
        cells = f"{fast:.0f} | {slow:.0f} | {slow / fast:.2f} | {median(delays):.1f} s"
        print(f"| {corpus.stem} | {cells} |", flush=True)


def visibility(binary: Path, words: int = 40) -> None:
    """From sending a new word to one node, among 2,000 others, until another node counts it."""
    others = " ".join(map(letters, range(words, words + 2000)))

    def delay(writer: Daemon, reader: Daemon, word: str) -> float:
        time.sleep(random.random())
        send(writer, f"{others} {word}\n")
        return wait_until(lambda: ask(reader, f"COUNT {word} CLUSTER WINDOW 1m") == "1")

    with fleet(binary) as servers, servers.node("a") as writer, servers.node("b") as reader:
        delays = [delay(writer, reader, f"new{letters(number)}") for number in range(words)]
    print(f"visible after {median(delays):.2f} s at the median, {max(delays):.2f} s at most")


def rounds(servers: Fleet, daemon: Daemon, text: str, times: int) -> list[float]:
    """The server's counters per round, with one round a second. Only a mark is polled."""

    def marks() -> list[str]:
        mark = servers.server.ask("HVALS", "wordtide:v1:{63}:marks")
        return [each.split()[-1] for each in mark]

    start = servers.counters()
    for _ in range(times):
        before, began = marks(), time.perf_counter()
        send(daemon, text)
        daemon.client.ask("COMMIT")
        while marks() == before:
            time.sleep(0.1)
        time.sleep(max(0.2, 1 - (time.perf_counter() - began)))
    return servers.since(start, times)


def sizing(binary: Path) -> None:
    with fleet(binary) as servers, servers.node("a") as daemon:
        before = servers.counters()
        time.sleep(10)
        sent, seconds, _ = servers.since(before, 10)
        print(f"an idle second: {sent:.0f} B sent, {seconds * 1e3:.2f} ms")
        sent, seconds, _ = rounds(servers, daemon, "word\n", 10)
        print(f"a round of one word: {sent:.0f} B sent, {seconds * 1e3:.2f} ms")
    for words in (2_000, 50_000):
        text = "\n".join(map(letters, range(words))) + "\n"
        with fleet(binary) as servers, servers.node("a") as daemon:
            sent, seconds, _ = (each / words for each in rounds(servers, daemon, text, 10))
            print(f"rounds of {words} words: {sent:.0f} B sent, {seconds * 1e6:.1f} us per word")
    memory(binary)


def memory(binary: Path, words: int = 50_000) -> None:
    """Backlog goes to one table, the totals. A second node adds only its own copy to that."""
    text = "\n".join(map(letters, range(words))) + "\n"
    with fleet(binary) as servers, servers.node("first", backlog="404\n"):
        held = []
        for nodes, name in enumerate("ab", 1):
            before = servers.counters()
            with servers.node(name, backlog=text) as daemon:
                everything = [(word, nodes) for word in sorted(text.split())]
                expected = "\n".join(f"{word}\t{count}" for word, count in everything)
                while ask(daemon, f"TOP {words} CLUSTER") != expected:
                    time.sleep(0.1)
            time.sleep(1)
            servers.server.ask("SCRIPT", "FLUSH", "SYNC")
            held.append(servers.since(before, words)[2])
        print(f"a table of {words} words: {held[0] - held[1]:.0f} B per word for the sum,")
        print(f"  and {held[1]:.0f} B for each node's copy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["ingest", "visibility", "sizing"])
    parser.add_argument("binary", type=Path)
    parser.add_argument("corpora", type=Path, nargs="*")
    parser.add_argument("--seconds", type=float, default=5, help="the length of a flood")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    binary = options.binary.resolve()
    if options.what == "ingest":
        ingest(binary, options.corpora, options.seconds, options.runs)
    elif options.what == "visibility":
        visibility(binary)
    else:
        sizing(binary)


if __name__ == "__main__":
    main()
