"""One program, built plain, with Weft and for uftrace, and measured idle and recorded."""

import re
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import TRACECTL, Bench, Words, folder_size, instructions, remove, run


@dataclass
class Workload:
    plain: Path
    weft: Path
    uftrace: Path  # Built with -pg and -g, from which it takes the arguments.
    short: Words  # Arguments for a run of a few hundredths of a second.
    full: Words
    uftrace_options: Words = ()

    def record(self, trace: Path, *options: str) -> Words:
        return [TRACECTL, "record", "-o", trace, *options, "--", self.weft, *self.full]

    def record_with_uftrace(self, trace: Path) -> Words:
        options = ["--auto-args", "--no-event", *self.uftrace_options]
        return ["uftrace", "record", *options, "-d", trace, self.uftrace, *self.full]


def measure_idle(
    bench: Bench, workload: Workload, more_instructions: float, more_time: float
) -> None:
    programs = {"plain": workload.plain, "weft": workload.weft}
    counts = {name: instructions([path, *workload.short]) for name, path in programs.items()}
    bench.require_growth(
        "probes off: instructions", counts["weft"], counts["plain"], more_instructions
    )

    ratio = bench.paired_ratio(*([programs[name], *workload.short] for name in ("weft", "plain")))
    bench.require_growth("probes off: time", ratio, 1, more_time)


def measure_recorded(
    bench: Bench, workload: Workload, variants: dict[str, tuple[str, ...]]
) -> tuple[dict[str, float], dict[str, int]]:
    """The seconds that each way of recording adds, and the bytes that it writes."""
    trace = bench.work / "workload.trace"
    expected = run([workload.plain, *workload.full]).stdout
    commands: dict[str, Words] = {"plain": [workload.plain, *workload.full]}
    commands["uftrace -a"] = workload.record_with_uftrace(trace)
    commands.update({name: workload.record(trace, *options) for name, options in variants.items()})
    sizes: dict[str, int] = {}
    events: dict[str, str] = {}

    def wall_time(name: str) -> float:
        result = run(commands[name])
        summary = re.search(r"(\d+) events, 0 lost", result.stderr)
        if result.stdout != expected or (name in variants and summary is None):
            sys.exit(f"bench: {name} changed the output or lost events:\n{result.stderr}")
        events[name] = f", {int(summary[1]) / 1e6:.1f} M events" if summary else ""
        sizes[name] = folder_size(trace)
        remove(trace)
        return result.wall

    seconds = bench.interleave({name: partial(wall_time, name) for name in commands})
    for name in commands:
        size = f" ({sizes[name] / 1e9:.2f} GB{events[name]})" if sizes[name] else ""
        bench.show(f"run time: {name}{size}", f"{seconds[name]:.2f} s")
    return {name: value - seconds["plain"] for name, value in seconds.items()}, sizes
