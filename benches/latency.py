"""How soon a daemon shows new text and answers questions, and what it takes when idle."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import running
from ratios import Bench
from running import Daemon, require, scratch, serve

BATCH = 0.1
MIB = 1 << 20


def row(work: str, detail: str, value: float) -> None:
    print(f"| {work} | {detail} | {value:.2f} |", flush=True)


def p99(samples: list[float]) -> float:
    return sorted(samples)[len(samples) * 99 // 100]


def feed(text: Path, log: Path, bytes_per_second: float) -> None:
    """Appends whole lines at a steady rate, for ever."""
    with text.open("rb") as source:
        pieces = [b"".join(source.readlines(MIB // 4)) for _ in range(64)]
    due = time.perf_counter()
    with log.open("ab", buffering=0) as out:
        while True:
            for piece in pieces:
                due += out.write(piece) / bytes_per_second
                time.sleep(max(0.0, due - time.perf_counter()))


@dataclass
class Load:
    """A log that is being written, and afterwards how fast that really went."""

    log: Path
    note: str = ""


@dataclass
class Latency:
    bench: Bench
    seconds: float
    words: int

    def measure(self, rate: float) -> None:
        """Text arrives at `rate`, in bytes a second."""
        print("| Work | Measured | Figure |\n|---|---|--:|")
        self.visibility(rate)
        self.queries(rate)
        self.idle()

    @contextmanager
    def ingesting(self, daemon: Daemon, rate: float) -> Iterator[Load]:
        log = daemon.watched / "live.log"
        writer = multiprocessing.get_context("fork").Process(
            target=feed, args=(self.bench.corpus("prose"), log, rate)
        )
        start = time.perf_counter()
        writer.start()
        try:
            yield (load := Load(log))
            achieved = log.stat().st_size / (time.perf_counter() - start)
            load.note = f"at {achieved / 1e6:.0f} of the {rate / 1e6:.0f} MB/s asked for"
        finally:
            writer.kill()
            writer.join()

    def visibility(self, rate: float) -> None:
        delays: list[float] = []
        waiting: list[tuple[str, float]] = []
        with (
            scratch(self.bench.folder) as folder,
            serve(self.bench.binary, folder) as daemon,
            self.ingesting(daemon, rate) as load,
            load.log.open("ab", buffering=0) as out,
        ):
            end = time.perf_counter() + self.seconds
            while waiting or time.perf_counter() < end:
                if time.perf_counter() < end:
                    marker = "marker" + running.letters(len(delays) + len(waiting))
                    out.write(f"{marker}\n".encode())
                    waiting.append((marker, time.perf_counter()))
                time.sleep(0.005)
                while waiting and daemon.client.ask("COUNT", waiting[0][0]) == ["1"]:
                    delays.append(time.perf_counter() - waiting.pop(0)[1])
        detail = f"{p99(delays) * 1e3:.0f} ms, {load.note}"
        row("Write to visible, p99 ÷ `--batch`", detail, p99(delays) / BATCH)

    def queries(self, rate: float) -> None:
        words = [(running.letters(rank), 1 + 2000 // (rank + 1)) for rank in range(self.words)]
        self.bench.corpus("distinct").write_text("".join(f"{word}\n" * n for word, n in words))
        asked = [word for word, _ in words[:: max(1, self.words // 5000)]]
        with (
            scratch(self.bench.folder) as folder,
            serve(self.bench.binary, folder) as daemon,
            running.redis_server(folder) as redis,
        ):
            own, top = daemon.client, ("ZREVRANGE", "words", 0, 9, "WITHSCORES")
            daemon.move_in(self.bench.corpus("distinct"))
            for at in range(0, len(words), 1000):
                redis.ask("ZADD", "words", *(x for w, n in words[at : at + 1000] for x in (n, w)))
            require(own.rows("TOP", 10) == redis.rows(*top), "TOP against ZREVRANGE")
            same = (own.ask("COUNT", word) == redis.ask("ZSCORE", "words", word) for word in asked)
            require(all(same), "COUNT against ZSCORE")

            def idle() -> list[float]:
                samples = [
                    [
                        own.latency("COUNT", word),
                        redis.latency("ZSCORE", "words", word),
                        own.latency("TOP", 10),
                        redis.latency(*top),
                    ]
                    for word in asked
                ]
                return [p99(list(column)) for column in zip(*samples, strict=True)]

            found = [
                median(c) for c in zip(*(idle() for _ in range(self.bench.rounds)), strict=True)
            ]
            for work, (ours, theirs) in (
                ("COUNT ÷ ZSCORE", found[:2]),
                ("TOP ÷ ZREVRANGE", found[2:]),
            ):
                detail = f"{ours * 1e6:.0f} and {theirs * 1e6:.0f} µs"
                row(f"{work}, idle, p99", detail, ours / theirs)

            counts: list[float] = []
            tops: list[float] = []
            with self.ingesting(daemon, rate) as load:
                end = time.perf_counter() + self.seconds
                while time.perf_counter() < end:
                    counts.append(own.latency("COUNT", asked[len(counts) % len(asked)]))
                    time.sleep(0.002)
                    tops.append(own.latency("TOP", 10))
                    time.sleep(0.002)
        for name, samples in (("COUNT", counts), ("TOP", tops)):
            detail, share = f"{p99(samples) * 1e3:.1f} ms, {load.note}", p99(samples) / BATCH
            row(f"{name} under ingest, p99 ÷ `--batch`", detail, share)

    def idle(self) -> None:
        with scratch(self.bench.folder) as folder:
            (folder / "logs").mkdir()
            for number in range(1000):
                (folder / f"logs/{number}.log").write_text(f"service {number} started\n" * 200)
            with serve(self.bench.binary, folder) as daemon:
                daemon.client.ask("COMMIT")
                require(daemon.client.ask("COUNT", "started") == ["200000"], "1,000 files")
                cpu, written = daemon.cpu_seconds(), daemon.proc("io", "write_bytes")
                time.sleep(3 * self.seconds)
                percent = (daemon.cpu_seconds() - cpu) / (3 * self.seconds) * 100
                written = daemon.proc("io", "write_bytes") - written
                memory = daemon.proc("status", "VmRSS") / 1024
        row("Idle on 1,000 files", "% of a core", percent)
        row("Idle on 1,000 files", "MiB resident", memory)
        row("Idle on 1,000 files", "bytes written", written)
