"""same_as_ring.py FOLDER [OPTION...] -- COMMAND...

Records one run of a command through a ring and through the model at once, and compares the two.
"""

import collections
import re
import sys
from pathlib import Path

from recording import run
from sessions import ctl, enter
from stm import use_model

folder = enter(sys.argv[1])
split = sys.argv.index("--")
options, command = sys.argv[2:split], sys.argv[split + 1 :]
use_model()
ring = ["env", f"WEFT_HOME={folder}/rings", "tracectl", "record", "-o", "ring", *options]
done = ctl("record", *options, "--", *ring, "--block-timeout=60s", "--", *command, status=None)
assert re.search(
    r"weft: (\d+) events, 0 lost, .* in ring\nweft: \1 events, 0 lost, sent", done.stderr
), done.stderr
ctl("stm", "drain")
assert re.search(r"weft: [1-9]\d* events, 0 lost", ctl("stm", "convert", "-o", "stm").stderr)


def by_thread(trace):
    lines = collections.defaultdict(list)
    for line in ctl("print", trace, errors="surrogateescape").stdout.splitlines():
        _, thread, event = line.split(None, 2)
        lines[thread].append(event)
    return lines


def calls(trace):
    time = r" *(?:≥?[\d.]+ [mun]?s|\?|-)"
    lines = ctl(
        "tree", trace, "--no-fold", "--depth=40", errors="surrogateescape"
    ).stdout.splitlines()
    return sorted(re.sub(f"^(?:{time}){{1,2}} +", "", line) for line in lines)


ours, theirs = by_thread("stm"), by_thread("ring")
assert ours.keys() == theirs.keys()
for thread, events in theirs.items():
    for one, other in zip(ours[thread], events, strict=True):
        assert one == other, (one, other)
for one, other in zip(calls("stm"), calls("ring"), strict=True):
    assert one == other, (one, other)
counted = run("babeltrace2", "stm", "-c", "sink.utils.counter", "-p", "step=+0").stdout
assert f" {sum(map(len, ours.values()))} Event messages" in counted
assert "software model" in Path("stm/metadata").read_text(errors="replace")
