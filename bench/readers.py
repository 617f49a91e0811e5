"""The readers on the Duktape trace, beside uftrace's report and babeltrace2."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import duktape
from harness import TRACECTL, Bench, Words, peak_private_memory, remove, run

READERS: dict[str, Words] = {
    "report": ["report"],
    "slowest": ["slowest"],
    "tree": ["tree"],
    "print": ["print"],
    "print --json": ["print", "--json"],
}
MEMORY_LIMIT = 256e6


def wall_time(words: Words) -> float:
    """Each reader finds its trace in the page cache."""
    for folder in (word for word in words if isinstance(word, Path) and word.is_dir()):
        run(["cat", *(file for file in folder.iterdir() if file.is_file())], quiet=True)
    return run(words, quiet=True).wall


def count_events(trace: Path) -> int:
    return int(json.loads(run([TRACECTL, "info", "--json", trace]).stdout)["events"])


def require_speed(bench: Bench, what: str, ours: float, theirs: float, factor: float) -> None:
    figure = f"{theirs / ours:.1f} times"
    bench.require(what, figure, f"at least {factor:g}", theirs >= ours * factor)


def measure_speed(bench: Bench, full: Path, tenth: Path, uftrace: Path) -> None:
    # babeltrace2 would take minutes on the whole trace, so it is compared by the event.
    commands: dict[str, Words] = {
        **{name: [TRACECTL, *words, full] for name, words in READERS.items()},
        "print --since 1ms": [TRACECTL, "print", "--since", "1ms", full],
        "uftrace report": ["uftrace", "report", "--no-pager", "-d", uftrace],
        "report, a tenth": [TRACECTL, "report", tenth],
        "babeltrace2 decoding, a tenth": ["babeltrace2", tenth, "-c", "sink.utils.dummy"],
        "babeltrace2 printing, a tenth": ["babeltrace2", tenth],
    }
    seconds = bench.interleave({name: partial(wall_time, c) for name, c in commands.items()})
    events = count_events(full)
    scale = events / count_events(tenth)
    bench.show("events", f"{events / 1e6:.1f} M")
    for name, value in seconds.items():
        bench.show(name, f"{value:.3f} s")

    decoding = seconds["babeltrace2 decoding, a tenth"] * scale
    printing = seconds["babeltrace2 printing, a tenth"] * scale
    for name in ("report", "slowest"):
        ours = seconds[name]
        require_speed(bench, f"{name}, against uftrace report", ours, seconds["uftrace report"], 5)
        require_speed(bench, f"{name}, against babeltrace2's decoding", ours, decoding, 20)
    require_speed(bench, "print, against babeltrace2", seconds["print"], printing, 5)
    bench.require_share(
        "print --since, of report's time", seconds["print --since 1ms"], seconds["report"], 10
    )
    bench.require_growth(
        "report: time for an event, beyond that in a tenth of the trace",
        seconds["report"],
        seconds["report, a tenth"] * scale,
        25,
    )


def measure_memory(bench: Bench, full: Path, tenth: Path) -> None:
    for name, words in READERS.items():
        short, long = (peak_private_memory([TRACECTL, *words, trace]) for trace in (tenth, full))
        bench.require(
            f"{name}: memory, for a tenth of the trace and for all",
            f"{short / 1e6:.0f}, {long / 1e6:.0f} MB",
            "under 256 MB",
            long < MEMORY_LIMIT,
        )


def measure(bench: Bench) -> None:
    workload = duktape.build(bench)
    full, tenth, uftrace = (bench.work / f"readers.{name}" for name in ("full", "tenth", "uftrace"))
    try:
        run(workload.record(full))
        run(replace(workload, full=duktape.arguments(duktape.ROUNDS // 10)).record(tenth))
        run(workload.record_with_uftrace(uftrace))
        measure_speed(bench, full, tenth, uftrace)
        measure_memory(bench, full, tenth)
    finally:
        for trace in (full, tenth, uftrace):
            remove(trace)
