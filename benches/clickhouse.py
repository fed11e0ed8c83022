"""Times jobs beside ClickHouse. It runs in this process, so its start-up is outside the clock."""

import gzip
import itertools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import chdb
from ratios import Bench, seconds
from running import require, scratch

NAME = "ClickHouse"
CORPORA = ("prose", "wide", "logs", "telugu", "code")
TOKENIZERS = ("whitespace", "words")
SPLIT, TEN = ["count", "--tokenizer", "whitespace"], ["--top", "10"]
FIRST = " ORDER BY c DESC LIMIT 10"


@dataclass
class Job:
    arguments: list[str | Path]
    query: str


def words(table: str, column: str = "line") -> str:
    split = f"ARRAY JOIN splitByWhitespace({column}) AS w"
    return f"SELECT w, count() c FROM {table} {split} GROUP BY w"


def prepare(folder: Path) -> dict[str, Job]:
    """Derives three more inputs from the corpus of logs, and gives the jobs by name."""
    text, packed, records, pairs = (
        folder / name for name in ("logs.txt", "logs.gz", "logs.jsonl", "pairs.tsv")
    )
    lines = f"file('{text}', LineAsString)"
    listing = words(lines) + " ORDER BY c DESC, w"
    if not pairs.exists():
        with text.open("rb") as raw, gzip.open(packed, "wb", 6) as out:
            shutil.copyfileobj(raw, out)
        with text.open() as source, records.open("w") as objects:
            for line in source:
                fields = zip(
                    ("time", "level", "service", "msg"), line[:-1].split(" ", 3), strict=True
                )
                print(json.dumps(dict(fields)), file=objects)
        pairs.write_bytes(chdb.query(listing, "TSVRaw").bytes())

    sums = f"file('{pairs}', TSVRaw, 'w String, n UInt64')"
    minute = "toStartOfMinute(toDateTime(substring(line, 1, 19), 'UTC'))"
    return {
        "A full listing": Job([*SPLIT, text], listing),
        "gzip": Job([*SPLIT, *TEN, packed], words(f"file('{packed}', LineAsString)") + FIRST),
        "A JSON field": Job(
            [*SPLIT, *TEN, "--format", "json", "--field", "msg", records],
            words(f"file('{records}', JSONEachRow, 'msg String')", "msg") + FIRST,
        ),
        "`--exclude`": Job(
            [*SPLIT, *TEN, "--exclude", "healthz", text],
            words(f"(SELECT line FROM {lines} WHERE NOT match(line, 'healthz'))") + FIRST,
        ),
        "The top three of each minute": Job(
            [*SPLIT, "--event-time", "--window", "1m", "--top", "3", text],
            f"SELECT {minute} t, w, count() c FROM {lines} "
            "ARRAY JOIN splitByWhitespace(substring(line, 26)) AS w "
            "GROUP BY t, w ORDER BY t, c DESC LIMIT 3 BY t",
        ),
        "`--format pairs`": Job(
            ["count", "--format", "pairs", *TEN, pairs],
            f"SELECT w, sum(n) c FROM {sums} GROUP BY w" + FIRST,
        ),
        "`join`": Job(
            ["join", pairs, pairs],
            f"SELECT w, a.n, b.n FROM {sums} a JOIN {sums} b USING w ORDER BY w",
        ),
    }


def top_ten(tokenizer: str, corpus: str) -> str:
    return f"The top ten, {tokenizer}, {corpus}"


def last_column(table: bytes) -> list[bytes]:
    return [line.rpartition(b"\t")[2] for line in table.splitlines()]


def race(bench: Bench, name: str, job: Job, others: dict[str, list[str | Path]]) -> None:
    """The `others` are held against the same query, though their answers differ from it."""
    theirs = last_column(chdb.query(job.query, "TSVRaw").bytes())
    require(last_column(bench.output(*job.arguments)) == theirs != [], name)
    del theirs
    timed = {key: bench.timed(*given) for key, given in {name: job.arguments, **others}.items()}
    bench.compare(timed, NAME, lambda: seconds(lambda: chdb.query(job.query, "TSVRaw")))


def top_of(path: Path, pattern: str = "") -> Job:
    return Job([*SPLIT, *TEN, path], words(f"file('{path}{pattern}', LineAsString)") + FIRST)


def measure(bench: Bench) -> None:
    for name in CORPORA:
        split, default = (top_ten(tokenizer, name) for tokenizer in TOKENIZERS)
        file = bench.corpus(name)
        race(bench, split, top_of(file), {default: ["count", *TEN, file]})
    for name, job in prepare(bench.folder).items():
        race(bench, name, job, {})
    with scratch(bench.folder) as folder, bench.corpus("logs").open("rb") as text:
        for number in itertools.count():
            if not (lines := text.readlines(20_000)):
                break
            (folder / f"{number}.txt").write_bytes(b"".join(lines))
        race(bench, "Logs in files of 20 kB", top_of(folder, "/*"), {})
    with scratch(bench.folder) as folder, bench.corpus("prose").open("rb") as text:
        with (folder / "long.txt").open("wb") as out:
            while block := text.read(8_000_000):
                out.write(block.replace(b"\n", b" ") + text.readline())
        race(bench, "Prose in lines of 8 MB", top_of(folder / "long.txt"), {})
