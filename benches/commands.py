"""Times the commands that have no peer against a plain `count`, and the daemon too."""

import os
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ratios import Bench, Timed, seconds
from running import Daemon, letters, require, rows_of, scratch, serve

TEN = ("count", "--top", "10")
SPLIT = ("count", "--tokenizer", "whitespace")


def on_logs(bench: Bench) -> None:
    logs = bench.corpus("logs")
    with logs.open("rb") as text:
        lines = sum(block.count(b"\n") for block in iter(partial(text.read, 1 << 20), b""))
    messages = rows_of(bench.output("count", "--kind", "message", logs).decode())
    require(sum(count for _, count in messages) == lines, "each line has a message")
    by_stream = bench.output(*TEN, "--by", "stream", logs).splitlines()
    top = bench.output(*TEN, logs).splitlines()
    require([row.split(b"\t", 1)[1] for row in by_stream] == top, "one stream")
    jobs = {
        "`trending PATH`": bench.timed("trending", logs),
        "`count --kind message`": bench.timed(*TEN, "--kind", "message", logs),
        "`count --by stream`": bench.timed(*TEN, "--by", "stream", logs),
    }
    bench.compare(jobs, "`count`", bench.timed(*TEN, logs))


def tokenizing(bench: Bench) -> None:
    text = bench.corpus("thai")
    bench.compare({"`tokenize`": bench.timed("tokenize", text)}, "`count`", bench.timed(*TEN, text))


def saving(bench: Bench) -> None:
    logs = bench.corpus("logs")

    def save(check: bool) -> float:
        with scratch(bench.folder) as folder:
            taken = bench.timed(*SPLIT, logs, "--save", folder / "out", "--partitions", "128")()
            if check:
                saved = bench.output(*SPLIT, "--top", "10", "--format", "pairs", folder / "out")
                require(saved == bench.output(*SPLIT, "--top", "10", logs), "the saved parts")
            return taken

    save(check=True)
    jobs: dict[str, Timed] = {"`--save`, 128 parts": partial(save, check=False)}
    bench.compare(jobs, "a full listing", bench.timed(*SPLIT, logs))


def workers(bench: Bench, name: str) -> None:
    one, two = ((*TEN, "--workers", n, bench.corpus(name)) for n in "12")
    require(bench.output(*one) == bench.output(*two), "two workers against one")
    bench.compare({f"Two workers, {name}": bench.timed(*two)}, "one", bench.timed(*one))


def unspaced(bench: Bench) -> None:
    """These corpora are a tenth of the size of the others."""
    names = ("chinese", "thai")
    for name in names:
        one, two = (bench.output(*TEN, "--workers", n, bench.corpus(name)) for n in "12")
        require(one == two != b"", name)
    with scratch(bench.folder) as folder, bench.corpus("prose").open("rb") as prose:
        (folder / "prose").write_bytes(prose.read(bench.corpus("thai").stat().st_size))
        jobs = {name.title(): bench.timed(*TEN, bench.corpus(name)) for name in names}
        bench.compare(jobs, "as much prose", bench.timed(*TEN, folder / "prose"))


def over_tcp(daemon: Daemon, file: Path) -> float:
    def send() -> None:
        with socket.create_connection(daemon.listen) as sender, file.open("rb") as text:
            sender.sendfile(text)
        daemon.client.ask("COMMIT")

    return seconds(send)


def served(bench: Bench, name: str, how: Callable[[Daemon, Path], float], *options: str) -> Timed:
    file = bench.corpus(name)
    expected = rows_of(bench.output(*TEN, file).decode())

    def job() -> float:
        with scratch(bench.folder) as folder, serve(bench.binary, folder, *options) as daemon:
            taken = how(daemon, file)
            require(daemon.client.rows("TOP") == expected, f"serve against count, {name}")
            return taken

    return job


def daemon(bench: Bench) -> None:
    for name in ("prose", "logs"):
        jobs = {
            f"`serve`, a file of {name}": served(bench, name, Daemon.move_in),
            f"`serve`, {name} over TCP": served(bench, name, over_tcp),
        }
        bench.compare(jobs, "`count`", bench.timed(*TEN, bench.corpus(name)))
    words = (letters(rank) if rank % 2 else f"{rank}ms" for rank in range(1000))
    watch = [part for word in words for part in ("--watch", word)]
    jobs = {"`serve`, 1,000 watched words and ids": served(bench, "logs", Daemon.move_in, *watch)}
    bench.compare(jobs, "none", served(bench, "logs", Daemon.move_in))


def exporting(bench: Bench) -> None:
    wide = bench.corpus("wide")
    with scratch(bench.folder) as folder, serve(bench.binary, folder) as daemon:
        daemon.move_in(wide)
        export = ("export", "--query", f"127.0.0.1:{daemon.query[1]}")
        require(bench.output(*export) == bench.output("count", wide), "export against count")
        bench.compare({"`export`": bench.timed(*export)}, "`count`", bench.timed("count", wide))


def measure(bench: Bench) -> None:
    os.sync()
    for job in (on_logs, tokenizing, saving, unspaced, daemon, exporting):
        job(bench)
    for name in ("prose", "wide", "logs", "telugu"):
        workers(bench, name)
