"""Counts an archive that is too large for one machine: wordtide counts, and Spark adds up.

    spark-submit examples/spark_job.py hdfs:///logs hdfs:///counts --partitions 128

Spark reads and splits the input, so it may be anything that `textFile` takes. Each task pipes its
partition through `wordtide count`, which must be installed on every worker, and only the distinct
words of a partition are shuffled. The output has the lines of `saveAsTextFile`: `('word', 3)`.
"""

import argparse
import shlex
from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession, functions

WHITESPACE = ("--tokenizer", "whitespace")


def partial_counts(spark: SparkSession, path: str, command: Sequence[str]) -> DataFrame:
    """The lines that `command` prints for each partition. If it fails, so does the task."""
    # PySpark's own `pipe` would carry every line through Python, which is the cost to avoid.
    context, jvm = spark.sparkContext, spark._jvm
    assert jvm is not None, "Spark Connect has no RDDs; use a classic session"
    lines = context._jsc.textFile(path, context.defaultParallelism)
    environment: dict[str, str] = {}
    printed = lines.pipe(list(command), environment, False, 1 << 16, "UTF-8")
    strings = jvm.org.apache.spark.sql.Encoders.STRING()
    return DataFrame(spark._jsparkSession.createDataset(printed.rdd(), strings).toDF(), spark)


def count_words(
    spark: SparkSession,
    source: str,
    target: str,
    partitions: int,
    wordtide: str = "wordtide",
    options: Sequence[str] = WHITESPACE,
) -> None:
    """Saves the counts of `source` in the new folder `target`."""
    command = [wordtide, "count", "--workers", "1", "--output", "spark", *options]
    line = functions.col("value")
    # A line is cut at its last comma, and the word stays the Python literal that it is.
    count = functions.substring_index(line, ", ", -1)
    rows = partial_counts(spark, source, command).select(
        functions.left(line, functions.length(line) - functions.length(count)).alias("head"),
        functions.substring_index(count, ")", 1).cast("long").alias("count"),
    )
    sums = rows.repartition(partitions, "head").groupBy("head").agg(functions.sum("count"))
    sums.select(functions.concat("head", sums[1], functions.lit(")"))).write.text(target)


def main() -> None:
    parser = argparse.ArgumentParser(description="Word count, with wordtide on every partition.")
    parser.add_argument("source", help="files, folders or globs, as for textFile")
    parser.add_argument("target", help="a new folder")
    parser.add_argument("--partitions", type=int, default=128, help="the most parts to write")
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
