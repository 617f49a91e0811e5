import sys
from pathlib import Path

from sessions import enter
from stm import SYNC, convert, stp

RESERVED = "f1"

enter(sys.argv[1])
# What follows a bad packet looks like data, or is nothing. A sync starts in either half of a byte.
garbage = ["6" * 300000, "", "", "00", "0"]
runs = [f"{SYNC}6{number:08x}{RESERVED}{rest}" for number, rest in enumerate(garbage)]
Path("stp").write_bytes(stp("".join(runs) + SYNC + "600000005"))
trace = convert("--packets", "stp")
assert [int(value) for value in trace.values("stm:data", "data")] == list(range(6))
assert "missing at 5 gaps" in trace.messages, trace.messages
