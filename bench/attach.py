"""Attached probes: the cost of a hit, of many probes, and of finding a function in much DWARF."""

import json
import os
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

from harness import PROGRAMS, TRACECTL, Bench, Words, remove, run

HITS = 200_000
FUNCTIONS = 1000
# bpftrace takes tens of milliseconds for each probe that it removes, so it is given fewer.
PEER_FUNCTIONS = 100
DWARF_BYTES = 100_000_000
BPFTRACE = [
    "unshare",
    "-m",
    "sh",
    "-c",
    'mount -t tracefs none /sys/kernel/tracing; exec bpftrace "$@"',
    "-",
]


def nanoseconds(words: Words) -> float:
    return float(run(words).stdout.split()[-1])


def recorded(program: Path, count: int, *more: str) -> float:
    trace = program.with_suffix(".trace")
    remove(trace)
    done = run(
        [TRACECTL, "record", "-o", trace, *more, "--probe", f"{program}:hit", "--", program, count]
    )
    assert ", 0 lost" in done.stderr and "weft: 0 events" not in done.stderr, done.stderr
    return float(done.stdout)


def with_bpftrace(program: Path, count: int) -> float:
    script = f'uprobe:{program}:hit {{ printf("%d %ld\\n", arg0, arg1); }}'
    output = program.with_suffix(".txt")
    return nanoseconds([*BPFTRACE, "-o", output, "-e", script, "-c", f"{program} {count}"])


def measure_hits(bench: Bench) -> None:
    # Unoptimised, the function starts with a push, so that all three probe the same address.
    cheap, dear, empty = (bench.work / name for name in ("hits0", "hits2", "empty_uprobe"))
    for program, level in [(cheap, "-O0"), (dear, "-O2")]:
        run(["gcc", "-g", level, "-fcf-protection=none", PROGRAMS / "hits.c", "-o", program])
    run(["gcc", "-O2", PROGRAMS / "empty_uprobe.c", "-lbpf", "-o", empty])
    site = json.loads(run([TRACECTL, "list", "--json", cheap, "-e", "hit"]).stdout)["sites"][0]
    ns = bench.interleave(
        {
            "weft": partial(recorded, cheap, HITS, "-e", "*:entry"),
            "empty": partial(nanoseconds, [empty, cheap, site["offset"], cheap, HITS]),
            "bpftrace": partial(with_bpftrace, cheap, HITS // 5),
            "weft moved": partial(recorded, dear, HITS, "-e", "*:entry"),
            "bpftrace stepped": partial(with_bpftrace, dear, HITS // 10),
            "weft call": partial(recorded, cheap, HITS // 10),
        }
    )
    bench.show("a hit on a push: an empty uprobe", f"{ns['empty']:.0f} ns")
    bench.show("  bpftrace, printing two arguments", f"{ns['bpftrace']:.0f} ns")
    bench.show("  Weft, recording them", f"{ns['weft']:.0f} ns")
    for peer, name, most in [("empty", "the empty uprobe", 1.3), ("bpftrace", "bpftrace", 1)]:
        ratio = ns["weft"] / ns[peer]
        bench.require(f"  of {name}", f"{ratio:.2f}", f"at most {most}", ratio <= most)
    bench.show("a function that starts with a mov: bpftrace", f"{ns['bpftrace stepped']:.0f} ns")
    bench.show("  Weft, on the next instruction", f"{ns['weft moved']:.0f} ns")
    bench.show("entry and return: Weft", f"{ns['weft call']:.0f} ns")


def is_probed(pid: int, address: int) -> bool:
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(address)
        return memory.read(1) == b"\xcc"


def attach_and_detach(program: Path, addresses: list[int], tool: Words) -> tuple[float, float]:
    """The seconds until the breakpoints are in the program, and from Ctrl-C to the tool's end."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen([program], stdin=subprocess.PIPE) as target:
        start = time.perf_counter()
        words = [str(word).replace("PID", str(target.pid)) for word in tool]
        environment = {**os.environ, "BPFTRACE_MAX_PROBES": "2000"}
        with subprocess.Popen(words, stdout=quiet, stderr=quiet, env=environment) as child:
            for address in addresses:
                while not is_probed(target.pid, address):
                    assert child.poll() is None, words
                    time.sleep(0.001)
            attached = time.perf_counter() - start
            time.sleep(0.2)
            start = time.perf_counter()
            child.send_signal(signal.SIGINT)
        return attached, time.perf_counter() - start


def measure_many(bench: Bench) -> None:
    source, program = bench.work / "many.c", bench.work / "many"
    lines = [f"long f{i:04}(int a, long b) {{ return a * {i} + b; }}" for i in range(FUNCTIONS)]
    source.write_text("\n".join(["int getchar(void);", *lines, "int main() { getchar(); }"]))
    run(["gcc", "-g", "-no-pie", source, "-o", program])
    listed = run([TRACECTL, "list", "--json", program, "-e", "f0*"]).stdout.splitlines()
    starts = [json.loads(line)["sites"][0]["address"] for line in listed]
    trace = bench.work / "many.trace"
    weft: Words = [TRACECTL, "record", "-o", trace, "-p", "PID", "--probe", f"{program}:f0*"]
    times = [attach_and_detach(program, starts, weft) for _ in range(bench.rounds)]
    script = f'uprobe:{program}:f00* {{ printf("%d %ld\\n", arg0, arg1); }}'
    theirs = attach_and_detach(
        program, starts[:PEER_FUNCTIONS], [*BPFTRACE, "-p", "PID", "-e", script]
    )
    total = 0.0
    for step, what in enumerate(["attach to", "detach from"]):
        ours = sorted(pair[step] for pair in times)[len(times) // 2]
        total += ours
        bench.show(f"{what} {PEER_FUNCTIONS} entries: bpftrace", f"{theirs[step]:.2f} s")
        bench.require(
            f"{what} {FUNCTIONS} entries and returns: Weft", f"{ours:.3f} s", "under 1 s", ours < 1
        )
    bench.require_share(
        "  both, of bpftrace's with a twentieth of the probes", total, sum(theirs), 10
    )


def build_large(work: Path) -> Path:
    """One unit of real C++, linked many times under different names."""
    program, unit = work / "large", work / "unit.o"
    if program.exists():
        return program
    source = PROGRAMS / "json_orders.cpp"
    run(["clang++-19", "-g", "-c", "-Dmain=MAIN_NUMBER", source, "-o", unit])
    sizes = [line.split() for line in run(["size", "-A", unit]).stdout.splitlines()]
    # The linker merges the strings, and drops most of the relocations.
    each = sum(int(row[1]) for row in sizes if row and row[0] in (".debug_info", ".debug_line"))
    copies = [work / f"unit{i}.o" for i in range(DWARF_BYTES // each + 1)]
    for copy in copies:
        shutil.copy(unit, copy)
    last = work / "last.cpp"
    last.write_text(
        "#include <string>\nstruct Options { int tenant; long limit; };\n"
        "long Lookup(const std::string& key, Options o) { return key.size() + o.limit; }\n"
        'int main() { return Lookup("", {}); }\n'
    )
    run(["clang++-19", "-g", "-fuse-ld=lld", "-Wl,-z,muldefs", *copies, last, "-o", program])
    for copy in copies:
        copy.unlink()
    return program


def peak_memory(words: Words) -> int:
    child = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL)
    return int(os.wait4(child.pid, 0)[2].ru_maxrss) * 1024


def measure_finding(bench: Bench) -> None:
    program = build_large(bench.work)
    weft: Words = [TRACECTL, "list", program, "-e", "Lookup"]
    gdb: Words = ["gdb", "-batch", "-nx", "-ex", "info scope Lookup", program]
    assert "long Lookup(const std::string &key, Options o)" in run(weft).stdout
    seconds = bench.interleave({"weft": lambda: run(weft).wall, "gdb": lambda: run(gdb).wall}, 3)
    bench.show(
        f"find a function in a file of {program.stat().st_size / 1e6:.0f} MB: gdb",
        f"{seconds['gdb']:.2f} s",
    )
    bench.show("  Weft", f"{seconds['weft']:.3f} s")
    bench.require_share("  of gdb", seconds["weft"], seconds["gdb"], 1)
    peak = peak_memory(weft)
    bench.require("  Weft's memory", f"{peak / 1e6:.0f} MB", "under 500 MB", peak < 500e6)


def measure(bench: Bench) -> None:
    measure_finding(bench)
    if os.geteuid() != 0:
        bench.show("hits and attaching", "need root")
        return
    measure_hits(bench)
    measure_many(bench)
