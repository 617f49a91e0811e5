"""babeltrace2 reads a session with losses in every chunk, and counts them as Weft does."""

import sys

from recording import Trace, run
from sessions import Daemon, build, ctl, enter, start_session

CHUNKS = 4
EVENTS = 20_000

enter(sys.argv[1])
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
