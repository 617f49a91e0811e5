"""babeltrace2 reads a session with losses in every chunk, and counts them as Weft does."""

import os
import shutil
import sys

from recording import Trace, run
from sessions import Daemon, build, ctl, enter, start_session

CHUNKS = 4
EVENTS = 20_000

work = enter(sys.argv[1])
emitter = build("emitter")
with Daemon():
    start_session("s", "load:event", channel=("--subbuf-size", "4k", "--num-subbuf", "2"))
    for _ in range(CHUNKS):
        run(emitter, 1, EVENTS)
        ctl("rotate")
    ctl("destroy")

trace = Trace("s")
assert trace.info["gaps"] >= 2
assert len(trace.events) + trace.lost == CHUNKS * EVENTS

# The recorder died inside a write to the last chunk with events, and repair puts a gap there.
*_, last, empty = sorted(work.glob("s/archives/*"), key=lambda path: path.name.split("-")[-1])
shutil.rmtree(empty)
(metadata,) = last.rglob("metadata")
for path in (metadata, max(metadata.parent.glob("channel0_*"), key=os.path.getsize)):
    os.truncate(path, path.stat().st_size - 3)
ctl("repair", "s")
repaired = Trace("s")
assert "cut_off_time" in repaired.info and len(repaired.events) <= len(trace.events)
