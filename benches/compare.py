#!/usr/bin/env python3
"""Times every command, format and input at three sizes, and prints docs/performance.md's tables.

Every figure is a ratio within this one run, of whole wordtide processes. Answers are checked before
they are timed. Needs Linux, and what `source .ci/install` installs.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import chart
import clickhouse
import commands
import formats
import inputs
import running
from latency import Latency
from ratios import Bench, print_table

# The megabytes of each corpus, and the rounds of which the median is taken.
SIZES = {2: 9, 200: 5, 2000: 1}


def speed(bench: Bench, job: str, against: str, side: int, corpus: str) -> float:
    """In MB/s, of wordtide's side of a result or of the other."""
    return bench.corpus(corpus).stat().st_size / 1e6 / bench.results[job, against][side]


def draw(bench: Bench) -> str:
    def bars(name: str) -> dict[str, float]:
        split, words = (clickhouse.top_ten(tokenizer, name) for tokenizer in clickhouse.TOKENIZERS)
        sides = {"wordtide, whitespace": (split, 0), "wordtide, words": (words, 0)}
        return {
            label: speed(bench, job, clickhouse.NAME, side, name)
            for label, (job, side) in {**sides, clickhouse.NAME: (split, 1)}.items()
        }

    return chart.bars({name: bars(name) for name in clickhouse.CORPORA})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="default: build the release binary")
    parser.add_argument("--corpora", type=Path, default=running.ROOT / "target/corpora")
    parser.add_argument("--chart", type=Path, help="also draw this SVG")
    parser.add_argument("--sizes", type=int, nargs="+", default=list(SIZES), metavar="MB")
    parser.add_argument("--smoke", action="store_true", help="tiny input, to see that it runs")
    options = parser.parse_args()
    binary = options.binary.resolve() if options.binary else running.release_binary()

    benches = []
    for megabytes in [1] if options.smoke else options.sizes:
        folder = options.corpora.resolve() / str(megabytes)
        maker = Path(__file__).with_name("make_corpora.py")
        subprocess.run([sys.executable, maker, folder, str(megabytes)], check=True)
        rounds = 1 if options.smoke else SIZES.get(megabytes, 3)
        benches.append(Bench(binary, folder, megabytes, rounds))
        for part in (clickhouse, commands, formats, inputs):
            part.measure(benches[-1])

    usual = benches[len(benches) // 2]
    print_table(benches, usual, [key for key in usual.results if key[1] == clickhouse.NAME])
    print_table(benches, usual, [key for key in usual.results if key[1] != clickhouse.NAME])
    if options.chart:
        options.chart.write_text(draw(usual))
    top_rate = speed(usual, "`serve`, a file of prose", "`count`", 0, "prose") * 1e6
    latency = Latency(usual, 1, 5000) if options.smoke else Latency(usual, 5, 10**6)
    latency.measure(top_rate / 2)


if __name__ == "__main__":
    main()
