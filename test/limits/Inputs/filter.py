"""filter.py WORK: the limits in docs/filters.md."""

import os
import shutil
import struct
import sys

from capped import accepted, refused
from forged_trace import INT, ForgedTrace

KINDS = 100


def taken(expression):
    return accepted(["tracectl", "print", "--filter", expression]).stdout.count("\n")


def mistaken(expression, cause):
    refused(["tracectl", "print", "--filter", expression], cause)
    refused(["tracectl", "record", "-o", "unused", "--filter", expression, "--", "true"], cause)


shutil.rmtree(sys.argv[1], ignore_errors=True)
os.mkdir(sys.argv[1])
os.chdir(sys.argv[1])
with ForgedTrace("weft.trace") as trace:
    for kind in range(KINDS):
        fields = ({"name": "s", "kind": "text"}, {"name": "c", "kind": "char"})
        trace.emit(trace.declare(f"tick{kind}", *fields, unmarked=True), b"a" * 1000 + b"\0\7")
    labels = [{"name": f"k{value}", "value": value} for value in range(2000)]
    state = {"name": "e", "kind": "enum", "size": 4, "labels": labels}
    trace.emit(trace.declare("state", state), bytes(4))
    # Two bytes stand for 65,535 times half a million values, which lie before `n`.
    empties = {"kind": "array", "count": 2**19, "members": [{"kind": "struct"}]}
    hollow = {"name": "hollow", "kind": "list", "sequence": True, "members": [empties]}
    hollow_id = trace.declare("hollow", hollow, {"name": "n", **INT}, unmarked=True)
    trace.emit(hollow_id, struct.pack("<Hi", 65535, 1))

# Length
longest = ("c==1||" * 10_900 + "c==7").ljust(65_535)
assert taken(longest) == KINDS
for size in (65_536, 130_000):
    mistaken(longest.ljust(size), "longer than 65535 bytes")

# Nesting
assert taken("(" * 64 + "c" + ")" * 64) == taken("!" * 64 + "c") == KINDS
for depth in (65, 30_000):
    mistaken("(" * depth + "c" + ")" * depth, "nested more than 64 deep")
    mistaken("!" * depth + "c", "nested more than 64 deep")

# Values at once
assert taken("c|(" * 31 + "c" + ")" * 31) == KINDS
mistaken("c|(" * 32 + "c" + ")" * 32, "more than 32 values")

# Bytecode: each of these terms becomes a set of 2,000 words.
assert taken("||".join(['e=="k*"'] * 60)) == 1
warning = accepted(["tracectl", "print", "--filter", "||".join(['e=="k*"'] * 70)]).stderr
assert "compiles to more than 1 MiB" in warning

assert taken('s == "' + "*a" * 500 + '*"') == KINDS
assert taken('s == "' + "*a" * 30_000 + 'b"') == 0
assert taken("n == 2") == 0
warning = accepted(["tracectl", "print", "--filter", "||".join(["typo==1"] * 7000)]).stderr
assert warning.count("no selected event has a field 'typo'") == 1
