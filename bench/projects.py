"""What Weft adds to real projects' builds, and to their running with all probes off."""

from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller

from harness import Bench, Words, instructions
from real_projects import PROJECTS, Cmark, Project


def instructions_of(words: Words) -> int:
    return instructions(words, quiet=True)


def compare(bench: Bench, name: str, plain: Project, weft: Project) -> None:
    # Side by side, so that both meet the same machine.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(methodcaller("configure"), (plain, weft)))
        plain_build, weft_build = pool.map(methodcaller("build"), (plain, weft))
        commands = {"plain": plain.workload(), "weft": weft.workload()}
        plain_count, weft_count = pool.map(instructions_of, commands.values())
    ratio = bench.paired_ratio(commands["weft"], commands["plain"])

    bench.show(f"{name}: plain build", f"{plain_build:.1f} s")
    bench.require_growth("  build time", weft_build, plain_build, 20)
    bench.show("  idle instructions", f"{100 * (weft_count / plain_count - 1):+.1f}%")
    bench.require_growth("  idle time", ratio, 1, 5)


def measure(bench: Bench) -> None:
    for kind in PROJECTS:
        compare(bench, kind.package, kind(bench.work, False), kind(bench.work, True))
    compare(
        bench, "cmark with -flto", Cmark(bench.work, False, True), Cmark(bench.work, True, True)
    )
