#!/usr/bin/env python3
"""Gives a daemon 30 days of many containers' logs as backlog, and asks about their history.

It checks the answers, and prints the figures in docs/history.md. Needs Linux and GNU time.
"""

import itertools
import random
import shutil
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import running
from make_corpora import logs
from running import Daemon, require, scratch, serve

HOUR, DAY = 3600, 86_400
# Streams write between these many lines an hour, each at its own rate.
RATES = (30, 600)
Uses = Counter[tuple[str, int]]


def rfc3339(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def write_pods(folder: Path, streams: int, hours: range) -> Uses:
    """Writes CRI logs, and gives the uses of the word `refused` by stream and hour."""
    rng, uses = random.Random(1), Uses()
    lines = (line.decode().split(" ", 1)[1] for line in itertools.islice(logs(), 200_000))
    texts = [f".{rng.randrange(10**9):09}Z stdout F {line}" for line in lines]
    clock = [f"{second // 60:02}:{second % 60:02}" for second in range(HOUR)]
    for number in range(streams):
        rate = RATES[0] * (RATES[1] / RATES[0]) ** (number % 10 / 9)
        file = folder / f"pods/shop_app-{number}_{number:032x}/main/0.log"
        file.parent.mkdir(parents=True)
        with file.open("w") as log:
            for hour in hours:
                size, start = int(rate * rng.uniform(0.5, 1.5)), rfc3339(hour)[:14]
                stamps, said = sorted(rng.choices(clock, k=size)), rng.choices(texts, k=size)
                text = "".join([start + a + b for a, b in zip(stamps, said, strict=True)])
                uses[f"shop/app-{number}/main", hour] = text.count("refused")
                log.write(text)
    return uses


def size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def disk_usage(folder: Path) -> int:
    return sum(file.stat().st_blocks * 512 for file in folder.iterdir())


def wait_until_idle(daemon: Daemon, seconds: float) -> None:
    """Waits for the merges that follow a backlog, which begin after a pause."""
    written = -1
    while written != (written := daemon.proc("io", "write_bytes")):
        time.sleep(seconds)


def check(daemon: Daemon, uses: Uses, hours: range) -> None:
    by_stream = Counter[str]()
    for (stream, _), count in uses.items():
        by_stream[stream] += count
    require(dict(daemon.client.rows("STREAMS", "WORD", "refused")) == +by_stream, "streams")
    for span in (hours[-1:], hours[-60:-30], hours[2:]):
        scope = ("SINCE", rfc3339(span[0]), "UNTIL", rfc3339(span[-1] + HOUR))
        expected = sum(count for (_, hour), count in uses.items() if hour in span)
        require(daemon.client.ask("COUNT", "refused", *scope) == [str(expected)], f"{scope}")
        require(dict(daemon.client.rows("TOP", 100, *scope))["refused"] == expected, f"{scope}")


def measure(binary: Path, folder: Path, streams: int, days: int, smoke: bool) -> dict[str, str]:
    end = int(time.time()) // HOUR * HOUR
    hours = range(end - days * DAY + HOUR, end, HOUR)
    uses, text = write_pods(folder / "logs", streams, hours), size(folder / "logs")
    counts, readings = [], []

    @contextmanager
    def after_backlog() -> Iterator[Daemon]:
        """`count` and a first start take turns, so that a busy moment slows them alike."""
        counts.append(running.run(binary, "count", "--top", "10", folder / "logs"))
        shutil.rmtree(folder / "wordtide-data", ignore_errors=True)
        start = time.perf_counter()
        with serve(binary, folder) as daemon:
            daemon.client.ask("COMMIT")
            readings.append(time.perf_counter() - start)
            yield daemon

    for _ in range(0 if smoke else 4):
        with after_backlog() as daemon:
            require(daemon.client.rows("TOP") == counts[0].rows, "the totals")
    with after_backlog() as daemon:
        counting = statistics.median(run.seconds for run in counts)
        reading = statistics.median(readings)
        require(daemon.client.rows("TOP") == counts[0].rows, "the totals")
        wait_until_idle(daemon, 0.1 if smoke else 9)
        check(daemon, uses, hours)
        state = disk_usage(folder / "wordtide-data")

        def latency(question: str) -> str:
            times = [daemon.client.latency(*question.split()) for _ in range(9)]
            return f"{statistics.median(times) * 1000:.0f} ms"

        questions = ["COUNT request SINCE 30d", "HISTORY WORD request SINCE 30d"]
        questions += ["STREAMS SINCE 30d", "TOP SINCE 1d", "TOP SINCE 30d"]
        questions += ["TOP SINCE 30d STREAM shop/app-1/*"]
        return {
            "Text": f"{text / 1e6:,.0f} MB",
            "State on disk": f"{state / 1e6:.1f} MB, {state / text:.1%} of the text",
            "Reading it": f"{reading:.2f} s, {counting / reading:.2f} of `count`'s speed",
            **{f"`{question}`": latency(question) for question in questions},
            "Peak memory": f"{daemon.proc('status', 'VmHWM') // 1024} MiB",
        }


def main() -> None:
    binary, smoke = running.options(__doc__)
    sizes, days, columns = ([3], 3, []) if smoke else ([10, 100], 30, [])
    for streams in sizes:
        with scratch(running.ROOT / "target") as folder:
            columns.append(measure(binary, folder, streams, days, smoke))
    print("|", *(f"| {streams} streams" for streams in sizes), "|")
    print("|---" + "|--:" * len(sizes) + "|")
    for name in columns[0]:
        print("|", " | ".join([name, *(column[name] for column in columns)]), "|")


if __name__ == "__main__":
    main()
