"""Builds the random signatures with plain GCC and Clang, attaches, and checks that every value is
either what the program printed or unavailable. Prints the share that was unavailable."""

import argparse
import json
import re
import sys
from fractions import Fraction
from pathlib import Path

import random_types
import signatures
from attaching import INCLUDE, UNAVAILABLE
from signatures import run

BATCH = 50
COMPILERS = {"gcc": ("gcc", "g++"), "clang": ("clang", "clang++")}
RARE = list(random_types.RARE)


class Tally:
    def __init__(self):
        self.right = {True: 0, False: 0}  # By whether it is a floating-point number.
        self.unavailable = {True: 0, False: 0}
        self.wrong = 0

    def add(self, printed, traced):
        """Returns whether nothing in it is wrong."""
        is_float = isinstance(printed, dict) and "hex" in printed
        if isinstance(printed, list):
            parts = dict(enumerate(printed))
            traced = dict(enumerate(traced)) if isinstance(traced, list) else traced
        elif isinstance(printed, dict) and not is_float:
            parts = {name: part for name, part in printed.items() if name != "*"}
        elif traced == UNAVAILABLE:
            self.unavailable[is_float] += 1
            return True
        else:
            self.right[is_float] += 1
            return signatures.agrees(printed, traced)
        if traced == UNAVAILABLE:
            traced = dict.fromkeys(parts, UNAVAILABLE)
        fits = isinstance(traced, dict) and all(name in traced for name in parts)
        return fits and all([self.add(part, traced[name]) for name, part in parts.items()])

    def shares(self):
        real, other = (
            100 * self.unavailable[kind] / max(self.unavailable[kind] + self.right[kind], 1)
            for kind in (True, False)
        )
        return f"{real:.1f}% of floating-point values, {other:.1f}% of the others"


def write(folder, family, seed, count):
    is_cxx = seed % 2 == 1
    # GCC 12 has no _BitInt, and in C no enums of a chosen type.
    lacks = ["_BitInt"] * (family == "gcc")
    if family == "gcc" and is_cxx and "__aarch64__" in random_types.TARGET:
        lacks.append("_Float16")
    random_types.RARE[:] = [t for t in RARE if not any(name in t.name for name in lacks)]
    text = signatures.write_program(seed, count, is_cxx)
    if family == "gcc" and not is_cxx:
        text = re.sub(r"(enum \w+) : [\w ]+ \{", r"\1 {", text)
    source = folder / f"{family}{seed}.{'cpp' if is_cxx else 'c'}"
    source.write_text(text)
    return source


def check(source, family, flags, tallies):
    ignoring = set(re.findall(r"(f_\d+)\([^{]*\) \{ \+\+calls", source.read_text()))
    program, trace = source.with_name(source.stem + flags[0]), source.with_suffix(".trace")
    is_cxx = source.suffix == ".cpp"
    # Folded twins would be right, but under one name.
    more = ["-std=c++20"] * is_cxx + ["-fno-ipa-icf", "-Wno-psabi"] * (family == "gcc")
    # Or a caller leaves an object unwritten if the callee ignores the reference to it.
    more += ["-fno-ipa-modref"] * (family == "gcc" and "__aarch64__" in random_types.TARGET)
    headers = f"-I{Path(signatures.__file__).parent}"
    run(
        COMPILERS[family][is_cxx],
        "-w",
        "-g",
        INCLUDE,
        headers,
        *more,
        *flags,
        source,
        "-o",
        program,
    )
    printed = run("tracectl", "record", "-o", trace, "--probe", f"{program}:*f_*", "--", program)
    traced = run("tracectl", "print", trace, "--json", "-x", "*.part.*")
    assert len(printed) == len(traced) > 0, (program, len(printed), len(traced))
    for printed_line, traced_line in zip(printed, traced):
        name, fields = json.loads(printed_line)
        event = json.loads(traced_line, parse_float=Fraction)
        tally = tallies[re.search(r"f_\d+", name)[0] in ignoring]
        values = UNAVAILABLE if "tail" in event["fields"] else event["fields"]
        if event["name"] != f"{program.name}:{name}" or not tally.add(fields, values):
            print(f"{program}:\n  printed {printed_line}\n  traced  {traced_line}")
            tally.wrong += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=2 * BATCH)
    parser.add_argument("--batch", type=int, default=BATCH)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--flags", type=str.split, default=[], help="more for each build")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    wrong = 0
    for family in COMPILERS:
        seeds = range(options.seed, options.seed + options.count // options.batch)
        sources = [write(options.folder.resolve(), family, seed, options.batch) for seed in seeds]
        for level in ("-O0", "-O2"):
            using, ignoring = tallies = Tally(), Tally()
            for source in sources:
                check(source, family, [level, *options.flags], tallies)
            print(
                f"{family} {level}: {using.wrong + ignoring.wrong} wrong; unavailable: "
                f"{using.shares()}; of functions that ignore them: {ignoring.shares()}",
                flush=True,
            )
            wrong += using.wrong + ignoring.wrong
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
