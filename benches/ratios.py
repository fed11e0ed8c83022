"""Times pairs of jobs in turn, and prints their ratios with the worst first."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

Timed = Callable[[], float]


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


@dataclass
class Bench:
    """The corpora of one size, and what has been measured on them."""

    binary: Path
    folder: Path
    megabytes: int
    rounds: int
    # By the job and what it is held against, the seconds that each took.
    results: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)

    def corpus(self, name: str) -> Path:
        return self.folder / f"{name}.txt"

    def output(self, *arguments: str | Path) -> bytes:
        return subprocess.check_output([self.binary, *arguments], stderr=subprocess.DEVNULL)

    def timed(self, *arguments: str | Path) -> Timed:
        """A whole process, whose output is thrown away."""
        command, null = [self.binary, *arguments], subprocess.DEVNULL
        return lambda: seconds(
            lambda: subprocess.run(command, stdout=null, stderr=null, check=True)
        )

    def compare(self, jobs: dict[str, Timed], against: str, other: Timed) -> None:
        """The jobs take turns, so that a busy moment slows them alike."""
        rounds = [[job() for job in (*jobs.values(), other)] for _ in range(self.rounds)]
        *own, theirs = (median(column) for column in zip(*rounds, strict=True))
        for name, ours in zip(jobs, own, strict=True):
            self.results[name, against] = ours, theirs
            print(f"{self.megabytes} MB: {name}: {ours:.3f} s, {theirs:.3f} s", file=sys.stderr)


def print_table(benches: list[Bench], usual: Bench, keys: list[tuple[str, str]]) -> None:
    def ratios(key: tuple[str, str]) -> list[float]:
        return [bench.results[key][1] / bench.results[key][0] for bench in benches]

    sizes = " | ".join(f"{bench.megabytes:,} MB" for bench in benches)
    print(f"| Job | Against | {sizes} | Seconds at {usual.megabytes} MB |")
    print("|---|---|" + "--:|" * (len(benches) + 1))
    for key in sorted(keys, key=lambda key: min(ratios(key))):
        figures = " | ".join(f"{ratio:.2f}" for ratio in ratios(key))
        print(f"| {key[0]} | {key[1]} | {figures} | {usual.results[key][0]:.3f} |")
    print(flush=True)
