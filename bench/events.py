"""The cost of one event, beside LTTng-UST's and a bare read of the cycle counter."""

from functools import partial
from pathlib import Path

from harness import BIN, PROGRAMS, TRACECTL, Bench, Words, instructions, run
from lttng import Lttng


def build(bench: Bench) -> tuple[Path, Path]:
    weft, peer = bench.work / "events.weft", bench.work / "events.lttng"
    # The loops are a few bytes long, so where they happen to lie would otherwise decide.
    flags: Words = ["-O2", "-pthread", "-falign-loops=64", PROGRAMS / "events.c"]
    run([BIN / "weft-cc", *flags, "-o", weft])
    run(["clang-19", *flags, "-DWITH_LTTNG", f"-I{PROGRAMS}", "-llttng-ust", "-ldl", "-o", peer])
    return weft, peer


def nanoseconds(words: Words) -> float:
    return float(run(words).stdout)


def instructions_when_off(program: Path) -> int:
    turns = 1.1 * 10_000_000  # With those that warm up.
    return round((instructions([program, "unused", 10_000_000]) - instructions([program])) / turns)


def measure_two_writers(bench: Bench, record: Words, weft: Path, peer: Words) -> None:
    """The slower of two threads on two CPUs, against one. Two virtual CPUs may share a core, so a
    bare read of the clock is measured in the same way."""
    programs: dict[str, Words] = {
        "Weft": [*record, "-e", "bench:*", "--", weft, "numbers", 10_000_000],
        "LTTng-UST": [*peer, "numbers", 2_000_000],
        "bare rdtsc": [weft, "clock", 10_000_000],
    }

    def ratio(words: Words) -> float:
        return nanoseconds([*words, 2]) / nanoseconds([*words, 1])

    ratios = bench.interleave(
        {name: partial(ratio, words) for name, words in programs.items()}, 2 * bench.rounds + 1
    )
    bench.require_growth("two writers, each against one alone: Weft", ratios.pop("Weft"), 1, 10)
    for name, value in ratios.items():
        bench.show(f"  {name}", f"{100 * (value - 1):+.1f}%")


def measure(bench: Bench) -> None:
    weft, peer = build(bench)
    lttng = Lttng(bench.work / "lttng")
    record: Words = [TRACECTL, "record", "-o", bench.work / "events.trace", "--overwrite"]
    record = [*record, "--buffer-size", "4M"]
    commands: dict[str, Words] = {
        "rdtsc": [weft, "clock", 20_000_000],
        "numbers": [*record, "-e", "bench:*", "--", weft, "numbers", 20_000_000],
        "function": [*record, "-e", "step:entry", "--", weft, "function", 20_000_000],
        "text": [*record, "-e", "bench:*", "--", weft, "text", 20_000_000],
        "off": [weft, "unused", 1_000_000_000],
        "lttng numbers": lttng.command([peer, "numbers", 4_000_000]),
        "lttng text": lttng.command([peer, "text", 4_000_000]),
        "lttng off": lttng.command([peer, "unused", 1_000_000_000]),
    }
    with lttng.flight_recorder("bench:numbers,bench:text"):
        ns = bench.interleave(
            {name: partial(nanoseconds, words) for name, words in commands.items()},
            2 * bench.rounds + 1,
        )
        measure_two_writers(bench, record, weft, lttng.command([peer]))

    bench.show("bare rdtsc", f"{ns['rdtsc']:.1f} ns")
    bench.show("an int and a long: LTTng-UST", f"{ns['lttng numbers']:.1f} ns")
    for name, what in (
        ("function", "a function's entry, call included"),
        ("numbers", "WEFT_TRACE"),
    ):
        bench.show(f"an int and a long: {what}", f"{ns[name]:.1f} ns")
        bench.require_share(
            "  beyond rdtsc, of LTTng-UST", ns[name] - ns["rdtsc"], ns["lttng numbers"], 30
        )
    bench.show("a 32-byte string: LTTng-UST", f"{ns['lttng text']:.1f} ns")
    bench.show("a 32-byte string: WEFT_TRACE", f"{ns['text']:.1f} ns")
    bench.require_share("  of LTTng-UST", ns["text"], ns["lttng text"], 4)
    bench.show("off, loop included: LTTng-UST", f"{ns['lttng off']:.3f} ns")
    off, met = f"{ns['off']:.3f} ns", ns["off"] <= ns["lttng off"]
    bench.require("off, loop included: WEFT_TRACE", off, "no more", met)
    ours, theirs = instructions_when_off(weft), instructions_when_off(peer)
    bench.show("  instructions, loop included, against LTTng-UST's", f"{ours} to {theirs}")
