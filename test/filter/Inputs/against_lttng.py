"""against_lttng.py SEED COUNT: compares what COUNT random filters select under the two tracers."""

import collections
import os
import re
import subprocess
import sys

from expressions import Expressions
from recording import run, wait_until

make = Expressions(
    int(sys.argv[1]),
    integers=["s8", "u8", "s32", "u32", "s64", "id", "payload[0]", "payload[2]"],
    reals=["f32", "f64"],
    texts=["name", "other"],
    # LTTng takes no event at all if the result of a bitwise operator is an operand of && or ||.
    truths=["s8", "u8", "s32", "u32", "s64"],
)
filters = [
    "payload[2] & 0xff7 == 0x240",
    '$ctx.procname == "rows.*" && id < 3',
    "$ctx.vtid == $ctx.vpid && id < 3",
    "$ctx.vuid == 0 && $ctx.net_ns != 0 && id < 3",
    "id < 3 || absent == 1",
    "id < 3 || $ctx.absent == 1",
    *(make.filter() for _ in range(int(sys.argv[2]))),
]
# One run under LTTng serves them all: each filter has a round of the rows to itself.
filters = [f"round == {number} && ({text})" for number, text in enumerate(filters)]


def rows_in(folder):
    found = collections.defaultdict(list)
    for number, row in re.findall(r"round = (\d+), id = (\d+)", run("babeltrace2", folder).stdout):
        found[int(number)].append(int(row))
    return found


def lttng(*words, status=0):
    return run("lttng", "--no-sessiond", *words, status=status)


os.environ.update(LTTNG_HOME=os.getcwd(), LTTNG_UST_REGISTER_TIMEOUT="-1")
with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"]) as daemon:
    try:
        wait_until(lambda: lttng("list", status=None).returncode == 0)
        lttng("create", "rows", "--output", os.path.abspath("lttng.trace"))
        lttng("enable-channel", "--userspace", "--subbuf-size=4M", "large")
        for text in filters:
            lttng("enable-event", "--userspace", "--channel=large", "test:row", "--filter", text)
        lttng("start")
        run("./rows.lttng", 0, len(filters))
        lttng("destroy")
    finally:
        daemon.terminate()
theirs = rows_in("lttng.trace")

differences = 0
for number, text in enumerate(filters):
    run("tracectl", "record", "-e", "test:row", "-f", text, "./rows.weft", number, number + 1)
    ours = re.findall(r"round=\d+, id=(\d+)", run("tracectl", "print").stdout)
    if list(map(int, ours)) != theirs[number]:
        differences += 1
        print(f"{text}: Weft takes {len(ours)} rows, and LTTng {len(theirs[number])}")
assert differences == 0
assert sum(0 < len(rows) < 100 for rows in theirs.values()) > len(filters) / 2
