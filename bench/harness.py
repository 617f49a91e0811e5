"""What the suites share: building, timing in interleaved rounds, and reporting."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Mapping, Sequence

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / "build" / "bin"
PROGRAMS = ROOT / "bench" / "programs"
TRACECTL = BIN / "tracectl"

Words = Sequence[str | Path | int]


@dataclass
class Run:
    wall: float
    cpu: float
    stdout: str
    stderr: str


def run(words: Words, cwd: Path | None = None, quiet: bool = False) -> Run:
    """Runs a command to its end. With `quiet`, its output is thrown away."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        child = subprocess.Popen(
            [str(word) for word in words],
            cwd=cwd,
            stdout=subprocess.DEVNULL if quiet else out,
            stderr=err,
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode != 0:
            sys.exit(f"bench: {' '.join(map(str, words))} failed:\n{err.read()}")
        return Run(wall, usage.ru_utime + usage.ru_stime, out.read(), err.read())


def peak_private_memory(words: Words) -> int:
    """The most anonymous memory, in bytes, that the command itself is seen to hold."""
    child = subprocess.Popen(
        [str(word) for word in words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak = 0
    while child.poll() is None:
        for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
            if line.startswith("RssAnon:"):
                peak = max(peak, int(line.split()[1]) * 1024)
        time.sleep(0.005)
    if child.returncode != 0:
        sys.exit(f"bench: {' '.join(map(str, words))} failed")
    return peak


def instructions(words: Words, quiet: bool = False) -> int:
    counter = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null"]
    report = run([*counter, *words], quiet=quiet).stderr
    return int(report.split("Collected :")[-1].split()[0])  # A child ends first.


def text_size(path: Path) -> int:
    """Code and read-only data, as `size` counts them."""
    return int(run(["size", path]).stdout.splitlines()[1].split()[0])


def folder_size(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


def remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)


@dataclass
class Bench:
    work: Path
    rounds: int
    missed: list[str] = field(default_factory=list)

    def interleave(
        self, candidates: Mapping[str, Callable[[], float]], rounds: int | None = None
    ) -> dict[str, float]:
        """The median of each candidate's figures. They take turns, so that drift hits all alike."""
        figures: dict[str, list[float]] = {name: [] for name in candidates}
        names = list(candidates)
        for turn in range(rounds or self.rounds):
            for name in names if turn % 2 == 0 else reversed(names):
                figures[name].append(candidates[name]())
        return {name: statistics.median(values) for name, values in figures.items()}

    def paired_ratio(self, ours: Words, plain: Words) -> float:
        """Of CPU times. A shared machine's speed drifts by more than they differ, so this is the
        median over many short pairs."""
        ratios = []
        for turn in range(40 * self.rounds):
            step = 1 if turn % 2 == 0 else -1
            own, other = [run(words, quiet=True).cpu for words in (ours, plain)[::step]][::step]
            ratios.append(own / other)
        return statistics.median(ratios)

    def show(self, what: str, figure: str) -> None:
        print(f"  {what:<64}{figure:>14}", flush=True)

    def require(self, what: str, figure: str, target: str, met: bool) -> None:
        print(f"  {what:<64}{figure:>14}   {target}: {'met' if met else 'MISSED'}", flush=True)
        if not met:
            self.missed.append(what)

    def require_growth(self, what: str, value: float, plain: float, percent: float) -> None:
        growth = 100 * (value / plain - 1)
        self.require(what, f"{growth:+.1f}%", f"at most {percent:g}%", growth <= percent)

    def require_share(self, what: str, ours: float, theirs: float, divisor: float) -> None:
        figure = f"1/{theirs / ours:.1f}" if ours > 0 else "nothing"
        self.require(what, figure, f"at most 1/{divisor:g}", ours * divisor <= theirs)
