#!/usr/bin/env python3
"""Measures wordtide against its peers and its targets, and prints docs/performance.md's table.

Every figure is a ratio within this one run, of medians, of whole wordtide processes. Answers are
checked before they are timed. Needs Linux, and what `source .ci/install` installs.
"""

import argparse
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import chart
import chdb
import running
from running import Daemon, Run, require, rows_of, run, scratch, serve

AGAINST_CLICKHOUSE = {
    "whitespace": {"prose": 3.5, "wide": 2.25, "logs": 1.25, "telugu": 1.5},
    "words": {"prose": 2.5, "wide": 1.75, "logs": 1.0, "telugu": 1.0},
}
BATCH = 0.1
MIB = 1 << 20


def row(work: str, detail: str, value: float, target: float, *, at_most: bool = False) -> None:
    met = value <= target if at_most else value >= target
    goal = f"{'≤' if at_most else '≥'} {target:g}"
    print(f"| {work} | {detail} | {value:.2f} | {goal} | {'met' if met else 'short'} |", flush=True)


def p99(samples: list[float]) -> float:
    return sorted(samples)[len(samples) * 99 // 100]


def clickhouse(file: Path) -> Run:
    """In this process, so that its start-up is outside the clock, which favours it."""
    start = time.perf_counter()
    query = f"""SELECT w, count() c FROM file('{file}', LineAsString)
        ARRAY JOIN splitByWhitespace(line) AS w GROUP BY w ORDER BY c DESC LIMIT 10"""
    listing = str(chdb.query(query, "TSVRaw"))
    return Run(time.perf_counter() - start, 0, rows_of(listing))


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
class Bench:
    binary: Path
    folder: Path
    rounds: int
    seconds: float
    words: int

    def corpus(self, name: str) -> Path:
        return self.folder / f"{name}.txt"

    def rate(self, name: str, seconds: float) -> float:
        return self.corpus(name).stat().st_size / 1e6 / seconds

    def count(self, name: str, *options: str) -> Run:
        return run(self.binary, "count", "--top", "10", *options, self.corpus(name))

    def in_turn(self, *jobs: Callable[[], Run]) -> list[Run]:
        """Each job's median run. One round that is not kept warms the page cache."""
        rounds = [[job() for job in jobs] for _ in range(self.rounds + 1)][1:]
        by_job = zip(*rounds, strict=True)
        return [sorted(runs, key=lambda one: one.seconds)[self.rounds // 2] for runs in by_job]

    def against_clickhouse(self, name: str) -> dict[str, float]:
        split, default, peer = self.in_turn(
            lambda: self.count(name, "--tokenizer", "whitespace"),
            lambda: self.count(name),
            lambda: clickhouse(self.corpus(name)),
        )
        require(sorted(split.rows) == sorted(peer.rows), f"{split.rows} against {peer.rows}")
        rates = {"wordtide, whitespace": split, "wordtide, words": default, "ClickHouse": peer}
        for tokenizer, own in (("whitespace", split), ("words", default)):
            speeds = [f"{self.rate(name, one.seconds):,.0f}" for one in (own, peer)]
            work = f"`count`, {tokenizer}, {name} ÷ ClickHouse"
            target = AGAINST_CLICKHOUSE[tokenizer][name]
            row(work, " and ".join(speeds) + " MB/s", peer.seconds / own.seconds, target)
        return {label: self.rate(name, one.seconds) for label, one in rates.items()}

    def docker(self) -> None:
        with self.corpus("logs").open() as plain, self.corpus("docker").open("w") as out:
            for line in plain:
                entry = {"log": line, "stream": "stdout", "time": f"{line[:23]}123456Z"}
                print(json.dumps(entry, separators=(",", ":")), file=out)
        os.sync()
        wrapped, bare = self.in_turn(lambda: self.count("docker"), lambda: self.count("logs"))
        require(wrapped.rows == bare.rows, "Docker JSON against plain")
        detail = f"{wrapped.seconds:.2f} and {bare.seconds:.2f} s"
        row("Docker JSON ÷ plain, in lines a second", detail, bare.seconds / wrapped.seconds, 0.4)

    def served(self, name: str, deliver: Callable[[Daemon, Path], float]) -> Run:
        with scratch(self.folder) as folder, serve(self.binary, folder) as daemon:
            return Run(deliver(daemon, self.corpus(name)), 0, daemon.client.rows("TOP"))

    def against_count(self, name: str) -> float:
        """Returns the top rate from a file, in bytes a second."""

        def over_tcp(daemon: Daemon, file: Path) -> float:
            start = time.perf_counter()
            with socket.create_connection(daemon.listen) as sender, file.open("rb") as text:
                sender.sendfile(text)
            daemon.client.ask("COMMIT")
            return time.perf_counter() - start

        once, moved, sent = self.in_turn(
            lambda: self.count(name),
            lambda: self.served(name, Daemon.move_in),
            lambda: self.served(name, over_tcp),
        )
        for how, one, target in (("a file moved in", moved, 0.7), ("one connection", sent, 0.5)):
            require(one.rows == once.rows, f"serve against count: {how}")
            detail = f"{self.rate(name, one.seconds):,.0f} MB/s"
            row(f"`serve`, {how}, {name} ÷ `count`", detail, once.seconds / one.seconds, target)
        return self.rate(name, moved.seconds) * 1e6

    def workers(self, name: str) -> None:
        one, two = self.in_turn(
            lambda: self.count(name, "--workers", "1"), lambda: self.count(name, "--workers", "2")
        )
        require(one.rows == two.rows, "two workers against one")
        detail = f"one: {self.rate(name, one.seconds):,.0f} MB/s"
        row(f"Two workers ÷ one, {name}", detail, one.seconds / two.seconds, 1.7)

    def tenfold(self) -> None:
        self.corpus("tenfold").write_bytes(self.corpus("prose").read_bytes() * 10)
        os.sync()
        small, large = self.in_turn(lambda: self.count("prose"), lambda: self.count("tenfold"))
        self.corpus("tenfold").unlink()
        require(large.rows == [(word, n * 10) for word, n in small.rows], "ten times the input")
        detail = f"{large.seconds:.2f} and {small.seconds:.2f} s"
        row("Ten times prose: time", detail, large.seconds / small.seconds, 10.5, at_most=True)
        detail = f"{large.peak_bytes / MIB:.0f} and {small.peak_bytes / MIB:.0f} MiB"
        ratio = large.peak_bytes / small.peak_bytes
        row("Ten times prose: peak memory", detail, ratio, 1.1, at_most=True)

    @contextmanager
    def ingesting(self, daemon: Daemon, rate: float) -> Iterator[Load]:
        log = daemon.watched / "live.log"
        writer = multiprocessing.get_context("fork").Process(
            target=feed, args=(self.corpus("prose"), log, rate)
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
            scratch(self.folder) as folder,
            serve(self.binary, folder) as daemon,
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
        row("Write to visible, p99 ÷ `--batch`", detail, p99(delays) / BATCH, 2, at_most=True)

    def queries(self, rate: float) -> None:
        words = [(running.letters(rank), 1 + 2000 // (rank + 1)) for rank in range(self.words)]
        self.corpus("distinct").write_text("".join(f"{word}\n" * n for word, n in words))
        asked = [word for word, _ in words[:: max(1, self.words // 5000)]]
        with (
            scratch(self.folder) as folder,
            serve(self.binary, folder) as daemon,
            running.redis_server(folder) as redis,
        ):
            own, top = daemon.client, ("ZREVRANGE", "words", 0, 9, "WITHSCORES")
            daemon.move_in(self.corpus("distinct"))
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

            found = [median(c) for c in zip(*(idle() for _ in range(self.rounds)), strict=True)]
            for work, (ours, theirs) in (
                ("COUNT ÷ ZSCORE", found[:2]),
                ("TOP ÷ ZREVRANGE", found[2:]),
            ):
                detail = f"{ours * 1e6:.0f} and {theirs * 1e6:.0f} µs"
                row(f"{work}, idle, p99", detail, ours / theirs, 2, at_most=True)

            counts: list[float] = []
            tops: list[float] = []
            with self.ingesting(daemon, rate) as load:
                end = time.perf_counter() + self.seconds
                while time.perf_counter() < end:
                    counts.append(own.latency("COUNT", asked[len(counts) % len(asked)]))
                    time.sleep(0.002)
                    tops.append(own.latency("TOP", 10))
                    time.sleep(0.002)
        for name, samples, target in (("COUNT", counts, 1), ("TOP", tops, 0.1)):
            detail, share = f"{p99(samples) * 1e3:.1f} ms, {load.note}", p99(samples) / BATCH
            row(f"{name} under ingest, p99 ÷ `--batch`", detail, share, target, at_most=True)

    def idle(self) -> None:
        with scratch(self.folder) as folder:
            (folder / "logs").mkdir()
            for number in range(1000):
                (folder / f"logs/{number}.log").write_text(f"service {number} started\n" * 200)
            with serve(self.binary, folder) as daemon:
                daemon.client.ask("COMMIT")
                require(daemon.client.ask("COUNT", "started") == ["200000"], "1,000 files")
                cpu, written = daemon.cpu_seconds(), daemon.proc("io", "write_bytes")
                time.sleep(3 * self.seconds)
                percent = (daemon.cpu_seconds() - cpu) / (3 * self.seconds) * 100
                written = daemon.proc("io", "write_bytes") - written
                memory = daemon.proc("status", "VmRSS") / 1024
        row("Idle on 1,000 files", "% of a core", percent, 1, at_most=True)
        row("Idle on 1,000 files", "MiB resident", memory, 40, at_most=True)
        row("Idle on 1,000 files", "bytes written", written, 0, at_most=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="default: build the release binary")
    parser.add_argument("--corpora", type=Path, help="default: under target/")
    parser.add_argument("--chart", type=Path, help="also draw this SVG")
    parser.add_argument("--smoke", action="store_true", help="tiny input, to see that it runs")
    options = parser.parse_args()
    megabytes, rounds, seconds, words = (1, 1, 1, 5000) if options.smoke else (200, 7, 8, 10**6)
    folder = (options.corpora or running.ROOT / f"target/corpora-{megabytes}").resolve()
    maker = Path(__file__).with_name("make_corpora.py")
    subprocess.run([sys.executable, maker, folder, str(megabytes)], check=True)
    binary = options.binary.resolve() if options.binary else running.release_binary()
    bench, names = Bench(binary, folder, rounds, seconds, words), AGAINST_CLICKHOUSE["words"]

    print("| Work | Measured | Figure | Target | |\n|---|---|--:|--:|---|")
    speeds = {name: bench.against_clickhouse(name) for name in names}
    bench.docker()
    top_rate = bench.against_count("prose")
    bench.against_count("logs")
    for name in names:
        bench.workers(name)
    bench.tenfold()
    bench.visibility(top_rate / 2)
    bench.queries(top_rate / 2)
    bench.idle()
    if options.chart:
        options.chart.write_text(chart.bars(speeds))


if __name__ == "__main__":
    main()
