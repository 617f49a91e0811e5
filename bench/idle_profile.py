"""Where the instructions go that probes add while they are off, from callgrind's count of each."""

import re
from collections import Counter
from pathlib import Path

from harness import Bench, Words, run

KINDS = {
    "saving and restoring registers": r"(push|pop)|(add|sub) .*,%rsp$",
    "copies between registers": r"mov\w* +%\w+,%\w+$",
    "jumps, calls and returns": r"jmp|call|ret",
    "padding": r"(data16 |cs )*(nop|xchg +%ax,%ax)",
}
SITES = "sites: a nop, a compare and a branch"
OTHERS = "all else"


def count_by_address(program: Path, arguments: Words, output: Path) -> Counter[int]:
    options = ["--dump-instr=yes", "--dump-line=no", "--compress-pos=no", "--compress-strings=no"]
    counter = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={output}", *options]
    run([*counter, program, *arguments])
    counts: Counter[int] = Counter()
    is_own, is_call = False, False
    for line in output.read_text().splitlines():
        if line.startswith("ob="):
            is_own = line == f"ob={program}"
        elif line.startswith("0x") and is_own and not is_call:
            address, count = line.split()
            counts[int(address, 16)] += int(count)
        is_call = line.startswith("calls=")  # The next line has the callee's cost.
    return counts


def count_by_kind(program: Path, arguments: Words, work: Path) -> Counter[str]:
    counts = count_by_address(program, arguments, work / "callgrind.out")
    listing = run(["objdump", "-d", "--no-show-raw-insn", program]).stdout
    notes = run(["readelf", "-nW", program]).stdout
    sites = {int(address, 16) for address in re.findall(r"Location: (\w+)", notes)}
    kinds: Counter[str] = Counter()
    for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M):
        count = counts[int(address, 16)]
        if int(address, 16) in sites:
            kinds[SITES] += 3 * count
            kinds[OTHERS] -= 2 * count
        else:
            kinds[next((k for k, form in KINDS.items() if re.match(form, text)), OTHERS)] += count
    return kinds


def show(bench: Bench, traced: Path, plain: Path, arguments: Words, total: int) -> None:
    """Each kind's growth, as a share of the `total` that the plain build runs."""
    ours, theirs = (count_by_kind(path, arguments, bench.work) for path in (traced, plain))
    for kind in (SITES, *KINDS, OTHERS):
        bench.show(f"  {kind}", f"{100 * (ours[kind] - theirs[kind]) / total:+.2f}%")
