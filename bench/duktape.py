"""The Duktape JavaScript engine: a C program that makes many small calls."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import idle_profile
from harness import (
    BIN,
    ROOT,
    Bench,
    Words,
    instructions,
    peak_private_memory,
    remove,
    run,
    text_size,
)
from workload import Workload, measure_idle, measure_recorded

SOURCE = Path("/usr/share/duktape")
EXAMPLE = ROOT / "examples" / "duktape"
ROUNDS = 230  # About 61 M events.
COMPILERS: dict[str, Words] = {
    "plain": ["clang-19"],
    "weft": [BIN / "weft-cc"],
    "uftrace": ["clang-19", "-pg", "-gdwarf-4"],
    "xray": ["clang-19", "-fxray-instrument", "-fxray-instruction-threshold=1"],
}


def compile_engine(bench: Bench, name: str) -> float:
    output = bench.work / f"duktape.{name}.o"
    return run([*COMPILERS[name], "-O2", "-c", SOURCE / "duktape.c", "-o", output]).cpu


def build_one(bench: Bench, name: str) -> Path:
    program, engine = bench.work / f"duktape.{name}", bench.work / f"duktape.{name}.o"
    if not program.exists():
        compile_engine(bench, name)
        run(
            [
                *COMPILERS[name],
                "-O2",
                f"-I{SOURCE}",
                EXAMPLE / "host.c",
                engine,
                "-lm",
                "-o",
                program,
            ]
        )
    return program


def arguments(rounds: int) -> Words:
    return [EXAMPLE / "workload.js", rounds]


def build(bench: Bench) -> Workload:
    plain, weft, uftrace = (build_one(bench, name) for name in ("plain", "weft", "uftrace"))
    return Workload(plain, weft, uftrace, short=arguments(20), full=arguments(ROUNDS))


def measure_recording(bench: Bench, workload: Workload) -> None:
    added, sizes = measure_recorded(bench, workload, {"Weft": ()})
    bench.require_share("time added, of uftrace's", added["Weft"], added["uftrace -a"], 6)
    share = sizes["Weft"] / sizes["uftrace -a"]
    bench.require("bytes, of uftrace's", f"{share:.2f}", "fewer", share < 1)

    trace = bench.work / "memory.trace"
    peaks = []
    for rounds in (ROUNDS // 10, ROUNDS):
        peaks.append(peak_private_memory(replace(workload, full=arguments(rounds)).record(trace)))
        remove(trace)
    bench.show(
        "recorder's memory beyond the rings, a tenth of the trace", f"{peaks[0] / 1e6:.1f} MB"
    )
    bench.require("  the whole trace", f"{peaks[1] / 1e6:.1f} MB", "under 64 MB", peaks[1] < 64e6)


def measure(bench: Bench) -> None:
    workload = build(bench)
    measure_recording(bench, workload)
    measure_idle(bench, workload, more_instructions=8, more_time=2)
    xray = build_one(bench, "xray")
    texts = {
        name: text_size(bench.work / f"duktape.{name}.o") for name in ("plain", "weft", "xray")
    }
    bench.require_growth("probes off: text", texts["weft"], texts["plain"], 12)
    counts = [instructions([path, *workload.short]) for path in (xray, workload.plain)]
    bench.show("probes off: the added instructions go to", "")
    idle_profile.show(bench, workload.weft, workload.plain, workload.short, counts[1])
    bench.show("XRay, off: instructions", f"{100 * (counts[0] / counts[1] - 1):+.1f}%")
    ratio = bench.paired_ratio(*([path, *workload.short] for path in (xray, workload.plain)))
    bench.show("XRay, off: time", f"{100 * (ratio - 1):+.1f}%")
    bench.show("XRay, off: text", f"{100 * (texts['xray'] / texts['plain'] - 1):+.1f}%")

    seconds = bench.interleave(
        {name: partial(compile_engine, bench, name) for name in ("plain", "weft")}
    )
    bench.require_growth("compile time", seconds["weft"], seconds["plain"], 15)
