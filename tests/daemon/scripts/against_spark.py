"""Compares wordtide with PySpark, in an empty folder: against_spark.py WORDTIDE hdfs://HOST:PORT"""

import ast
import json
import random
import subprocess
import sys
import time
from collections import Counter
from datetime import UTC, datetime
from operator import add
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.sql import functions
from running import Resp, serve
from spark_cluster import cluster
from spark_job import count_words

WORDTIDE, HDFS = sys.argv[1:]
TEXTS = sorted((Path(__file__).parents[3] / "examples/texts").iterdir())
AWKWARD = "don't \"so\" 'a\"b' back\\slash a,b (x,1) 1) భాష\u200c \x1b[0m 😀 no\xa0break\ttab\r\n"
COUNT = ["count", "--tokenizer", "whitespace"]


def wordtide(*arguments):
    command = [WORDTIDE, *map(str, arguments), "--output", "json"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return [tuple(row.values()) for row in json.loads(printed)]


def same(found, expected):
    found, expected = Counter(found), Counter(expected)
    assert expected, "there is nothing to compare"
    assert found == expected, (list(found - expected)[:5], list(expected - found)[:5])


def words(spark, path):
    return spark.sparkContext.textFile(str(path)).flatMap(lambda line: line.split())


def reduced(spark, path, partitions=2):
    return words(spark, path).map(lambda word: (word, 1)).reduceByKey(add, partitions)


def saved_lines(spark, folder):
    return [row.value for row in spark.read.text(str(folder)).collect()]


def large_text():
    """About 3 MB: the example texts' words and thousands more, in seeded order."""
    rng = random.Random(1)
    known = "".join(text.read_text() for text in TEXTS).split()
    known += [f"{rng.choice(known)}{number}" for number in range(5000)]
    lines = (" ".join(rng.choices(known, k=rng.randrange(20))) + "\n" for _ in range(22_000))
    Path("large.txt").write_text(AWKWARD + "".join(lines), newline="")
    return Path("large.txt").resolve()


def counts_equal_reduce_by_key_and_count_by_value(spark):
    Path("awkward.txt").write_text(AWKWARD, newline="")
    assert len(TEXTS) == 2
    for text in [*TEXTS, Path("awkward.txt").resolve()]:
        found = wordtide(*COUNT, text)
        same(found, reduced(spark, text).collect())
        same(found, words(spark, text).countByValue().items())


def hdfs_to_hdfs_in_128_partitions(spark):
    source, ours, theirs = (f"{HDFS}/spark/{name}" for name in ["text", "ours", "theirs"])
    path, settings = spark._jvm.org.apache.hadoop.fs.Path, spark._jsc.hadoopConfiguration()
    settings.set("dfs.blocksize", str(1 << 20))
    settings.set("dfs.replication", "1")
    files = path(source).getFileSystem(settings)
    files.copyFromLocalFile(path(str(large_text())), path(source))
    assert len(files.getFileBlockLocations(path(source), 0, 1 << 30)) >= 3

    subprocess.run([WORDTIDE, *COUNT, source, "--save", ours, "--partitions", "128"], check=True)
    reduced(spark, source, 128).saveAsTextFile(theirs)
    same(
        *(
            [file.getPath().getName() for file in files.listStatus(path(at))]
            for at in [ours, theirs]
        )
    )
    lines = saved_lines(spark, ours)
    same(lines, saved_lines(spark, theirs))
    counts = [ast.literal_eval(line) for line in lines]
    same(counts, Counter(large_text().read_text().split()).items())
    merged = wordtide("count", "--format", "pairs", ours, theirs)
    same(merged, [(word, 2 * count) for word, count in counts])


def joins_of_saved_results_equal_sparks(spark):
    Path("other.txt").write_text(AWKWARD + "the sea the end")
    left, right = reduced(spark, TEXTS[0]), reduced(spark, Path("other.txt").resolve())
    left.saveAsTextFile(str(Path("left").resolve()))
    right.saveAsTextFile(str(Path("right").resolve()))
    for how, join in [
        ("inner", left.join),
        ("left", left.leftOuterJoin),
        ("full", left.fullOuterJoin),
    ]:
        expected = [(word, *sides) for word, sides in join(right).collect()]
        same(wordtide("join", "left", "right", "--how", how), expected)


def out_of_order_lines(first_second):
    rng, known = random.Random(2), TEXTS[0].read_text().split()[:20] + ["సముద్రం"]
    for step in range(1500):
        # Minutes out of order, with a gap that is longer than any window.
        second = first_second + step + rng.uniform(-200, 200) + 3000 * (step > 1000)
        stamp = datetime.fromtimestamp(second, UTC).isoformat(timespec="milliseconds")
        yield " ".join([stamp, *rng.choices(known, k=rng.randint(1, 5))]) + "\n"


def spark_windows(spark, file, length, slide):
    fields = functions.split("value", " ")
    events = spark.read.text(str(Path(file).resolve())).select(
        functions.to_timestamp(fields[0]).alias("time"),
        functions.explode(functions.slice(fields, 2, 5)).alias("word"),
    )
    bounds = [
        functions.date_format(f"window.{end}", "yyyy-MM-dd'T'HH:mm:ss'Z'")
        for end in ["start", "end"]
    ]
    window = functions.window("time", f"{length} seconds", f"{slide} seconds")
    rows = events.groupBy(window, "word").count().select(*bounds, "word", "count")
    return list(map(tuple, rows.collect()))


def windows_equal_sparks(spark):
    Path("events.log").write_text("".join(out_of_order_lines(1_767_225_600)))
    for length, slide in [(60, 60), (600, 300), (70, 30), (10, 7)]:
        found = wordtide(*COUNT, "events.log", "--event-time", "--window", f"{length}s/{slide}s")
        same(found, spark_windows(spark, "events.log", length, slide))


def a_daemons_windows_by_event_time_equal_sparks(spark):
    lines = list(out_of_order_lines(time.time() - 5000))
    Path("live.log").write_text("".join(lines))
    with serve(Path(WORDTIDE), Path.cwd(), "--event-time", *COUNT[1:]) as daemon:
        sender = Resp(daemon.listen).socket
        for first in range(0, len(lines), 100):
            sender.sendall("".join(lines[first : first + 100]).encode())
            daemon.client.ask("COMMIT")
        for length, slide in [(60, 60), (600, 300)]:
            expected = spark_windows(spark, "live.log", length, slide)
            found = [
                (start, end, *row)
                for start, end in {row[:2] for row in expected}
                for row in daemon.client.rows("TOP", 100, "SINCE", start, "UNTIL", end)
            ]
            same(found, expected)


def the_job_equals_plain_pyspark(spark):
    source, target = str(large_text()), str(Path("job").resolve())
    assert spark._jsc.sc().getExecutorMemoryStatus().size() == 3, "a driver and two workers"
    count_words(spark, source, target, 4, WORDTIDE)
    expected = reduced(spark, source).collect()
    same(saved_lines(spark, target), map(str, expected))
    same(wordtide("count", "--format", "pairs", target), expected)


def the_job_adds_up_windows(spark):
    source, target = Path("dated.log").resolve(), str(Path("dated").resolve())
    source.write_text("".join(f"2026-01-01T00:{n // 9:02}:00Z w{n % 4}\n" for n in range(500)))
    options = ["--tokenizer", "whitespace", "--event-time", "--window", "1h"]
    count_words(spark, str(source), target, 3, WORDTIDE, options)
    same(saved_lines(spark, target), map(str, wordtide("count", *options, source)))


def a_failed_wordtide_fails_the_job(spark):
    target = Path("failed").resolve()
    try:
        count_words(spark, str(TEXTS[0]), str(target), 2, WORDTIDE, ["--format", "pairs"])
    except Py4JJavaError as error:
        assert "Subprocess exited with status 1" in str(error), error
    else:
        raise AssertionError("the job went on without its counts")
    assert not (target / "_SUCCESS").exists()


with cluster() as session:
    for check in [
        counts_equal_reduce_by_key_and_count_by_value,
        hdfs_to_hdfs_in_128_partitions,
        joins_of_saved_results_equal_sparks,
        windows_equal_sparks,
        a_daemons_windows_by_event_time_equal_sparks,
        the_job_equals_plain_pyspark,
        the_job_adds_up_windows,
        a_failed_wordtide_fails_the_job,
    ]:
        start = time.monotonic()
        check(session)
        print(f"{check.__name__}: ok in {time.monotonic() - start:.0f} s", flush=True)
