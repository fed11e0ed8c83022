"""Times examples/spark_job.py beside plain PySpark on one cluster, and checks that they agree.

    PYTHONPATH=examples python3 benches/spark_speed.py target/release/wordtide FILE...

Each time runs from reading the text to the saved counts. The cluster is up, and both jobs have run
once on the start of the file, before any clock starts.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from operator import add
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession
from spark_cluster import WORKERS, cluster
from spark_job import count_words

WARM_UP_LINES = 50_000


def plain_pyspark(spark: SparkSession, source: str, target: str, partitions: int) -> None:
    words = spark.sparkContext.textFile(source).flatMap(lambda line: line.split())
    words.map(lambda word: (word, 1)).reduceByKey(add, partitions).saveAsTextFile(target)


def run(job: Callable[[str, str, int], None], source: Path) -> tuple[float, list[bytes]]:
    """The seconds that a job takes, and the lines that it saves, sorted."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "counts")
        start = time.perf_counter()
        job(str(source.resolve()), str(target), WORKERS)
        seconds = time.perf_counter() - start
        parts = [part.read_bytes().splitlines() for part in target.glob("part-*")]
        return seconds, sorted(itertools.chain(*parts))


def compare(spark: SparkSession, wordtide: Path, source: Path, runs: int) -> None:
    jobs: list[Callable[[str, str, int], None]] = [
        partial(plain_pyspark, spark),
        partial(count_words, spark, wordtide=str(wordtide.resolve())),
    ]
    with tempfile.NamedTemporaryFile() as sample, source.open("rb") as text:
        sample.writelines(itertools.islice(text, WARM_UP_LINES))
        sample.flush()
        for job in jobs:
            run(job, Path(sample.name))
    times = []
    for _ in range(runs):
        (plain, expected), (ours, found) = (run(job, source) for job in jobs)
        if found != expected:
            differences = sorted(set(found) ^ set(expected))
            raise SystemExit(f"{source}: {len(differences)} lines differ: {differences[:5]}")
        times.append((plain, ours))
    plain, ours = map(statistics.median, zip(*times, strict=True))
    megabytes = source.stat().st_size / 1e6
    print(
        f"| {source.name} | {megabytes:.0f} | {len(found):,} | {plain:.1f} | {ours:.1f} "
        f"| {plain / ours:.1f}x |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the Spark job beside plain PySpark.")
    parser.add_argument("wordtide", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=3, help="of each job; the median is shown")
    given = parser.parse_args()
    with cluster() as spark:
        print(f"PySpark {pyspark.__version__}, {WORKERS} workers of one core, {given.runs} runs\n")
        print("| Input | MB | Distinct words | PySpark, s | With wordtide, s | Speed-up |")
        print("|---|--:|--:|--:|--:|--:|")
        for source in given.files:
            compare(spark, given.wordtide, source, given.runs)


if __name__ == "__main__":
    main()
