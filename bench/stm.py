"""What the STM's format and converter cost. All is through the model: no hardware is timed."""

import struct
from functools import partial
from pathlib import Path

import duktape
from harness import BIN, PROGRAMS, TRACECTL, Bench, Words, peak_private_memory, remove, run

EVENTS = 2_000_000
TRACE_ID = "0x10"


def capture(bench: Bench, name: str, words: Words) -> tuple[Path, Path]:
    """Returns the capture, and a file with its frames alone."""
    raw, frames = bench.work / f"{name}.stm", bench.work / f"{name}.frames"
    raw.unlink(missing_ok=True)
    home = f"WEFT_HOME={bench.work / 'stm-home'}"
    run(["env", home, TRACECTL, "stm", "drain", "--model", "-o", raw, *words], quiet=True)
    with raw.open("rb") as source, frames.open("wb") as out:
        source.seek(16)
        while head := source.read(16):
            tag, size = struct.unpack_from("<4sI", head)
            body = source.read(size)
            out.write(body if tag == b"DATA" else b"")
    return raw, frames


def decode(decoder: Path, frames: Path) -> Words:
    return ["sh", "-c", 'exec "$0" $1 < "$2"', decoder, TRACE_ID, frames]


def measure_size(bench: Bench, what: str, decoder: Path, frames: Path) -> None:
    stores = int(run(decode(decoder, frames)).stdout) / EVENTS
    # A mark, its tick and a module's record are 27 words, after each 512.
    own = round(stores * 512 / (512 + 27), 1)
    bench.require(f"{what}: stores", f"{own:g}", "2", own == 2)
    bench.show("  with its share of the marks", f"{stores:.2f}")
    size = frames.stat().st_size * 15 / 16 / EVENTS
    bench.require("  bytes of STP, with marks and syncs", f"{size:.2f}", "at most 12", size <= 12)


def measure_speed(bench: Bench, what: str, decoder: Path, raw: Path, frames: Path) -> None:
    trace = bench.work / "stm.trace"

    def cpu_time(words: Words) -> float:
        remove(trace)
        return run(words).cpu

    seconds = bench.interleave(
        {
            "bare": partial(cpu_time, decode(decoder, frames)),
            "convert": partial(cpu_time, [TRACECTL, "stm", "convert", raw, "-o", trace]),
        }
    )
    megabytes = frames.stat().st_size / 1e6
    bench.show(f"{what}: OpenCSD's bare decoding", f"{megabytes / seconds['bare']:.1f} MB/s")
    bench.show(f"{what}: stm convert", f"{megabytes / seconds['convert']:.1f} MB/s")
    share = seconds["bare"] / seconds["convert"]
    bench.require("  of OpenCSD's speed", f"{share:.2f}", "at least 0.5", share >= 0.5)


def measure(bench: Bench) -> None:
    program, decoder = bench.work / "stm_events", bench.work / "bare_opencsd"
    run([BIN / "weft-cc", "-O2", PROGRAMS / "stm_events.c", "-o", program])
    run(["clang-19", "-O2", PROGRAMS / "bare_opencsd.c", "-lopencsd_c_api", "-o", decoder])
    engine = duktape.build_one(bench, "weft")

    _, frames = capture(bench, "small", ["-e", "step:entry", "--", program, "function", EVENTS])
    measure_size(bench, "one 32-bit argument", decoder, frames)
    raw, frames = capture(bench, "small", ["-e", "bench:*", "--", program, "written", EVENTS])
    measure_size(bench, "one 32-bit field", decoder, frames)
    measure_speed(bench, "those events", decoder, raw, frames)

    short, frames = capture(bench, "short", ["--", engine, *duktape.arguments(5)])
    measure_speed(bench, "Duktape", decoder, short, frames)
    long, _ = capture(bench, "long", ["--", engine, *duktape.arguments(50)])
    peaks = []
    for raw in (short, long):
        remove(trace := bench.work / "stm.trace")
        peaks.append(peak_private_memory([TRACECTL, "stm", "convert", raw, "-o", trace]))
        bench.show(f"memory for {raw.stat().st_size / 1e6:.0f} MB", f"{peaks[-1] / 1e6:.1f} MB")
    bench.require_growth("  growth", peaks[1], peaks[0], 20)
    remove(trace)
    for file in [*bench.work.glob("*.stm"), *bench.work.glob("*.frames")]:
        file.unlink()
