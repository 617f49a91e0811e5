"""What probes cost on other CPUs. AArch64 would run under an emulator, so it is not timed."""

from functools import partial
from pathlib import Path

import duktape
from events import nanoseconds
from harness import BIN, PROGRAMS, TRACECTL, Bench, Words, instructions, run, text_size

# Duktape's own packing of values does not survive x87 arithmetic.
FLAGS = {"x86-32": ["-m32", "-msse2"], "AArch64": ["--target=aarch64-linux-gnu"]}
EVENTS = {
    "numbers": ("bench:*", "an int and a long, by WEFT_TRACE"),
    "function": ("step:entry", "the same, as a function's entry"),
    "text": ("bench:*", "a 32-byte string"),
}


def measure_events(bench: Bench) -> None:
    commands: dict[str, Words] = {}
    record: Words = [TRACECTL, "record", "-o", bench.work / "cpus.trace", "--overwrite"]
    for bits in ("32", "64"):
        program = bench.work / f"events.{bits}"
        flags = [f"-m{bits}", "-O2", "-falign-loops=64"]
        run([BIN / "weft-cc", *flags, PROGRAMS / "events.c", "-o", program])
        for kind, (pattern, _) in EVENTS.items():
            options = ["--buffer-size", "4M", "-e", pattern]
            commands[kind + bits] = [*record, *options, "--", program, kind, 5_000_000]
    ns = bench.interleave({name: partial(nanoseconds, words) for name, words in commands.items()})
    for kind, (_, what) in EVENTS.items():
        narrow, wide = ns[kind + "32"], ns[kind + "64"]
        bench.show(f"x86-32: {what}", f"{narrow:.1f} ns")
        bench.show(f"  of x86-64's {wide:.1f} ns", f"{narrow / wide:.2f}x")


def build_duktape(bench: Bench, cpu: str, name: str) -> Path:
    program = bench.work / f"duktape.{cpu}.{name}"
    sources: Words = [duktape.SOURCE / "duktape.c", duktape.EXAMPLE / "host.c", "-lm"]
    flags = [*FLAGS[cpu], "-O2", f"-I{duktape.SOURCE}"]
    if not program.exists():
        run([*duktape.COMPILERS[name], *flags, *sources, "-o", program])
    return program


def measure(bench: Bench) -> None:
    measure_events(bench)
    for cpu in FLAGS:
        plain, weft = (build_duktape(bench, cpu, name) for name in ("plain", "weft"))
        bench.show(f"{cpu}: Duktape's text", f"{text_size(weft) / text_size(plain) - 1:+.1%}")
        if cpu == "x86-32":
            before, after = (instructions([one, *duktape.arguments(2)]) for one in (plain, weft))
            bench.show(f"{cpu}: Duktape's instructions, probes off", f"{after / before - 1:+.1%}")
