"""What the runtime adds to a program that nobody records."""

import os
import time
from functools import partial
from pathlib import Path

import events
from harness import PROGRAMS, ROOT, Bench, run


def milliseconds(program: Path, home: Path) -> float:
    count = 40
    start = time.perf_counter()
    for _ in range(count):
        os.waitpid(os.posix_spawn(program, [str(program)], {"LTTNG_HOME": str(home)}), 0)
    return (time.perf_counter() - start) / count * 1000


def measure(bench: Bench) -> None:
    weft, peer = events.build(bench)
    plain = bench.work / "events.plain"
    run(["clang-19", "-O2", f"-I{ROOT}/runtime/include", PROGRAMS / "events.c", "-o", plain])
    programs = {"plain": plain, "weft": weft, "lttng": peer}
    ms = bench.interleave(
        {name: partial(milliseconds, path, bench.work) for name, path in programs.items()},
        6 * bench.rounds + 1,
    )
    ours, theirs = ms["weft"] - ms["plain"], ms["lttng"] - ms["plain"]
    bench.show("added to start and exit: LTTng-UST", f"{theirs:.3f} ms")
    bench.show("added to start and exit: Weft", f"{ours:.3f} ms")
    bench.require_share("  of LTTng-UST", ours, theirs, 10)

    stripped = bench.work / "libweft.stripped"
    run(["strip", ROOT / "build" / "lib" / "libweft.so", "-o", stripped])
    size = stripped.stat().st_size
    bench.require("libweft.so, stripped", f"{size / 1000:.1f} KB", "under 64 KB", size < 64000)
