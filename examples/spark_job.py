"""Counts an archive that is too large for one machine: wordtide counts, and Spark adds up.

    spark-submit examples/spark_job.py hdfs:///logs hdfs:///counts --partitions 128

Spark reads and splits the input, so it may be anything that `textFile` takes. Each task pipes its
partition through `wordtide count`, which must be installed on every worker. Spark shuffles whole
parts of those counts, and wordtide adds them up, so neither Spark nor Python handles single words.
The output has the lines of `saveAsTextFile`: `('word', 3)`.
"""

import argparse
import shlex
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pyspark import RDD
from pyspark.serializers import UTF8Deserializer
from pyspark.sql import SparkSession

# It runs its arguments with --save to a new folder, and prints the folder's name.
SAVE = 'd=$(mktemp -d) && "$@" --save "$d/counts" && echo "$d" || { s=$?; rm -rf "$d"; exit $s; }'
WHITESPACE = ("--tokenizer", "whitespace")


def saved_folders(spark: SparkSession, path: str, command: Sequence[str]) -> "RDD[str]":
    """The folder, on its worker, in which `command` saved each partition's counts."""
    # PySpark's own `pipe` would carry every line through Python, which is the cost to avoid.
    context = spark.sparkContext
    lines = context._jsc.textFile(path, context.defaultParallelism)
    environment: dict[str, str] = {}
    printed = lines.pipe(["sh", "-c", SAVE, "sh", *command], environment, False, 1 << 16, "UTF-8")
    return RDD(printed, context, UTF8Deserializer())  # type: ignore[no-untyped-call]


def add_up_groups(pieces: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
    """Rows with a window or a stream are no pairs, so Python adds them up."""
    sums: Counter[bytes] = Counter()
    for row in (row for _, piece in pieces for row in piece.splitlines()):
        head, _, count = row.removesuffix(b")").rpartition(b" ")
        sums[head] += int(count)
    return (b"%s %d)" % row for row in sums.items())


def count_words(
    spark: SparkSession,
    source: str,
    target: str,
    partitions: int,
    wordtide: str = "wordtide",
    options: Sequence[str] = WHITESPACE,
) -> None:
    """Saves the counts of `source` in the new folder `target`."""
    if any(option.startswith("--top") for option in options):
        raise ValueError("--top would cut each partition's counts; take it of the saved result")
    count = [wordtide, "count", "--workers", "1"]

    def parts(folder: str) -> Iterator[tuple[int, bytes]]:
        try:
            yield from enumerate(map(Path.read_bytes, sorted(Path(folder).glob("counts/part-*"))))
        finally:
            shutil.rmtree(folder)

    def add_up(pieces: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
        command = [*count, *WHITESPACE, "--format", "pairs", "--output", "spark"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            assert child.stdin is not None and child.stdout is not None
            # It prints nothing before the end of its input.
            with child.stdin:
                child.stdin.writelines(piece for _, piece in pieces)
            while block := child.stdout.read(1 << 20):
                yield (block + child.stdout.readline()).removesuffix(b"\n")
        if child.returncode != 0:
            raise subprocess.CalledProcessError(child.returncode, command)

    folders = saved_folders(spark, source, [*count, "--partitions", str(partitions), *options])
    shuffled = folders.flatMap(parts).partitionBy(partitions, int)
    has_groups = any(option.startswith(("--window", "-w", "--by")) for option in options)
    shuffled.mapPartitions(add_up_groups if has_groups else add_up).saveAsTextFile(target)


def main() -> None:
    parser = argparse.ArgumentParser(description="Word count, with wordtide on every partition.")
    parser.add_argument("source", help="files, folders or globs, as for textFile")
    parser.add_argument("target", help="a new folder")
    parser.add_argument("--partitions", type=int, default=128, help="the number of parts to write")
    parser.add_argument("--wordtide", default="wordtide", help="the program's path on the workers")
    parser.add_argument(
        "--options",
        type=shlex.split,
        default=WHITESPACE,
        help="for wordtide count, in place of '--tokenizer whitespace': --options='--field msg'",
    )
    given = parser.parse_args()
    with SparkSession.builder.appName("wordtide").getOrCreate() as spark:
        count_words(
            spark, given.source, given.target, given.partitions, given.wordtide, given.options
        )


if __name__ == "__main__":
    main()
