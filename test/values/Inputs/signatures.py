"""Writes functions with random signatures that print their own arguments and results, records
them, and checks that the trace agrees with every value."""

import argparse
import json
import random
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

from random_types import TARGET, TypeMaker, put, put_object

BATCH = 50
CONVENTIONS = ["regparm(1)", "regparm(3)", "fastcall", "stdcall"] if "__i386__" in TARGET else []
BUILDS = [["-O0"], ["-O2"], ["-O2", "-DKEEP=", "-fplugin-arg-weft-include=*f_*"]]


def put_event(name, fields):
    return put(f'["{name}",') + put_object(fields) + 'puts("]");'


def variable(kind, name, rng):
    return f"{kind.declare(name)}; {kind.assign(name, rng)}"


def write_function(name, types, rng):
    """Returns the definition of a function, and the body of one that calls it."""
    count = rng.choice([0, 1, 2, 2, 3, 3, 4, 5, 7, 10, 14])
    parameters = [(f"p{index}", types.any()) for index in range(count)]
    result = types.any() if rng.random() < 0.85 else None
    declared = []
    for parameter, kind in parameters:
        by_reference = types.is_cxx and rng.random() < 0.2
        declared.append(kind.declare(("const& " if by_reference else "") + parameter))
    owner = types.name("C") if types.is_cxx and rng.random() < 0.3 else None
    event = f"{owner}::{name}" if owner else name

    def entry(this):
        fields = [("this", f"show_address({this});")] if owner else []
        return put_event(f"{event}:entry", fields + [(p, kind.show(p)) for p, kind in parameters])

    made = variable(result, "r", rng) if result else ""
    leave = put_event(f"{event}:return", [("retval", result.show("r"))] if result else [])
    values = [variable(kind, parameter, rng) for parameter, kind in parameters]
    # One that ignores its arguments, and whose result is ignored, tempts the optimiser to drop
    # them. Its caller prints copies.
    is_silent = rng.random() < 0.3
    body = f"++calls; {made}" if is_silent else entry("this") + made + leave
    body += "return r;" if result else ""
    head = f"{result.name if result else 'void'} {name}({', '.join(declared) or 'void'})"
    if CONVENTIONS and rng.random() < 0.3:
        head = f"__attribute__(({rng.choice(CONVENTIONS)})) {head}"
    call = f"{name}({', '.join(parameter for parameter, _ in parameters)});"
    if owner:
        definition = f"namespace {{ struct {owner} {{ KEEP {head} {{ {body} }} }}; }}"
        call = "object." + call
    else:
        definition = f"{rng.choice(['static ', 'static ', ''])}KEEP {head} {{ {body} }}"
    caller = f"{owner} object;" if owner else ""
    if is_silent:
        caller += "{" + "".join(values) + entry("&object") + made + leave + "}"
    return definition, caller + "".join(values) + call


def write_program(seed, count, is_cxx):
    rng = random.Random(seed)
    types = TypeMaker(rng, is_cxx)
    lines = ['#include "show.h"', "#ifndef KEEP", "#define KEEP __attribute__((noinline))"]
    lines += ["#endif", "static volatile int calls;"]
    for index in range(count):
        definition, caller = write_function(f"f_{index}", types, rng)
        lines += [*types.definitions, definition]
        lines.append(f"__attribute__((noinline)) static void call{index}(void) {{ {caller} }}")
        types.definitions.clear()
    lines.append(f"int main(void) {{ {''.join(f'call{index}();' for index in range(count))} }}")
    return "\n".join(lines) + "\n"


def from_hex(text):
    sign, whole, fraction, exponent = re.fullmatch(r"(-?)0x(\w+)\.?(\w*)p(.*)", text).groups()
    return int(sign + whole + fraction, 16) * Fraction(2) ** (int(exponent) - 4 * len(fraction))


def agrees(printed, traced):
    if isinstance(printed, dict) and "hex" in printed:
        # The trace gives the shortest digits that read back as the same number.
        exact = from_hex(printed["hex"])
        margin = abs(exact) / 2 ** printed["bits"]
        return isinstance(traced, Fraction) and abs(traced - exact) <= margin
    if isinstance(printed, dict):
        names = [name for name in printed if name != "*"]
        return (
            isinstance(traced, dict)
            and ("*" in printed or list(traced) == names)
            and all(name in traced and agrees(printed[name], traced[name]) for name in names)
        )
    if isinstance(printed, list):
        same_length = isinstance(traced, list) and len(traced) == len(printed)
        return same_length and all(map(agrees, printed, traced))
    if type(printed) is int and abs(printed) > 2**53:
        return traced == str(printed)
    return type(printed) is type(traced) and printed == traced


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-4000:]}")
    return done.stdout.splitlines()


def count_faults(source, flags, count):
    program, trace = source.with_suffix(".exe"), source.with_suffix(".trace")
    compiler = ["weft-cc"] if source.suffix == ".c" else ["weft-c++", "-std=c++20"]
    include = f"-I{Path(__file__).parent}"
    run(*compiler, "-w", "-fverify-intermediate-code", include, *flags, source, "-o", program)
    printed = run("tracectl", "record", "-o", trace, "-e", "*f_*", "--", program)
    traced = run("tracectl", "print", trace, "--json")
    if len(printed) != 2 * count or len(traced) != 2 * count:
        print(f"{source} {flags}: {len(printed)} printed and {len(traced)} traced, of {2 * count}")
        return 1
    faults = 0
    for printed_line, traced_line in zip(printed, traced):
        name, fields = json.loads(printed_line)
        event = json.loads(traced_line, parse_float=Fraction)
        if event["name"] != f"app:{name}" or not agrees(fields, event["fields"]):
            print(f"{source} {flags}:\n  printed {printed_line}\n  traced  {traced_line}")
            faults += 1
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=2 * BATCH)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--flags", type=str.split, default=[], help="more for each build")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    faults = 0
    for batch, done in enumerate(range(0, options.count, BATCH)):
        seed, count = options.seed + batch, min(BATCH, options.count - done)
        source = options.folder / f"seed{seed}.{'cpp' if seed % 2 else 'c'}"
        source.write_text(write_program(seed, count, source.suffix == ".cpp"))
        faults += sum(count_faults(source, flags + options.flags, count) for flags in BUILDS)
    print(f"{options.count} signatures, {faults} disagreements")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
