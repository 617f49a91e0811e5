"""nlohmann/json: C++ with references, strings, containers and exceptions."""

from pathlib import Path

from harness import BIN, PROGRAMS, Bench, Words, run
from workload import Workload, measure_idle, measure_recorded

COMPILERS: dict[str, Words] = {
    "plain": ["clang++-19"],
    "weft": [BIN / "weft-c++"],
    "uftrace": ["clang++-19", "-pg", "-gdwarf-4"],
}


def build_one(bench: Bench, name: str) -> Path:
    program = bench.work / f"json.{name}"
    if not program.exists():
        # Weft leaves system headers alone, so make the library the program's own.
        flags = ["-std=c++20", "-O2", "-DNDEBUG", "--no-system-header-prefix=nlohmann/"]
        run([*COMPILERS[name], *flags, PROGRAMS / "json_orders.cpp", "-o", program])
    return program


def measure(bench: Bench) -> None:
    plain, weft, uftrace = (build_one(bench, name) for name in COMPILERS)
    # Library calls would add events that Weft does not record. Duktape needs them, for longjmp.
    workload = Workload(plain, weft, uftrace, [20], [200], uftrace_options=["--no-libcall"])
    variants: dict[str, tuple[str, ...]] = {"Weft, --deref none": ("--deref", "none"), "Weft": ()}
    added, _ = measure_recorded(bench, workload, variants)
    theirs = added["uftrace -a"]
    bench.require_share(
        "time added with --deref none, of uftrace's", added["Weft, --deref none"], theirs, 4
    )
    bench.require_share("time added by default, of uftrace's", added["Weft"], theirs, 1)
    measure_idle(bench, workload, more_instructions=10, more_time=5)
