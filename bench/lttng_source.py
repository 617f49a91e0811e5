"""One source, written for LTTng-UST, under each tracer."""

from functools import partial

from events import nanoseconds
from harness import BIN, PROGRAMS, TRACECTL, Bench, Words, run
from lttng import Lttng


def measure(bench: Bench) -> None:
    weft, peer = bench.work / "source.weft", bench.work / "source.lttng"
    flags: Words = ["-O2", "-falign-loops=64", "-DWITH_LTTNG", f"-I{PROGRAMS}"]
    flags = [*flags, PROGRAMS / "events.c", "-llttng-ust", "-ldl"]
    run([BIN / "weft-cc", "--lttng-ust", *flags, "-o", weft])
    run(["clang-19", *flags, "-o", peer])

    lttng = Lttng(bench.work / "lttng")
    record: Words = [TRACECTL, "record", "-o", bench.work / "source.trace", "--overwrite"]
    record = [*record, "--buffer-size", "4M", "-e", "bench:*", "--"]
    commands: dict[str, Words] = {"rdtsc": [weft, "clock", 10_000_000]}
    for kind in ("numbers", "text"):
        commands[kind] = [*record, weft, kind, 10_000_000]
        commands[f"lttng {kind}"] = lttng.command([peer, kind, 2_000_000])
    commands["off"] = [weft, "unused", 300_000_000]
    commands["lttng off"] = lttng.command([peer, "unused", 300_000_000])
    with lttng.flight_recorder("bench:numbers,bench:text"):
        timers = {name: partial(nanoseconds, words) for name, words in commands.items()}
        ns = bench.interleave(timers, 2 * bench.rounds + 1)

    bench.show("bare rdtsc", f"{ns['rdtsc']:.1f} ns")
    for kind, what in (("numbers", "an int and a long"), ("text", "a 32-byte string")):
        bench.show(f"{what}: LTTng-UST", f"{ns['lttng ' + kind]:.1f} ns")
        bench.show(f"{what}: Weft", f"{ns[kind]:.1f} ns")
        if kind == "numbers":
            beyond = ns[kind] - ns["rdtsc"]
            bench.require_share("  beyond rdtsc, of LTTng-UST", beyond, ns["lttng numbers"], 16)
        else:
            bench.require_share("  of LTTng-UST", ns[kind], ns["lttng text"], 4)
    bench.show("off, loop included: LTTng-UST", f"{ns['lttng off']:.3f} ns")
    off, met = f"{ns['off']:.3f} ns", ns["off"] <= ns["lttng off"]
    bench.require("off, loop included: Weft", off, "no more", met)
