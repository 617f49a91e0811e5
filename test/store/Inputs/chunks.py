"""A session's chunks read as one trace: afterwards, and while it rotates."""

import resource
import subprocess
import sys

from recording import Process, Trace, wait_until
from sessions import Daemon, build, ctl, enter, start_session

work = enter(sys.argv[1])
emitter = build("emitter")
with Daemon(), open("followed", "w") as out:
    start_session("s", "load:event")
    with subprocess.Popen(["tracectl", "print", "--follow", "s"], stdout=out) as follower:
        try:
            with Process(emitter, 2, 0, 10_000) as load:
                ctl("enable-rotation", "--timer", "5ms")
                wait_until(lambda: len(list(work.glob("s/archives/*"))) >= 300)
                emitted = int(load.popen.communicate()[0])
        finally:
            ctl("destroy")
    assert follower.returncode == 0

# babeltrace2 keeps a descriptor for each chunk, and would add one for each stream if it took
# them for different traces.
limit = len(list(work.glob("s/archives/*"))) + 64
resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
trace = Trace("s")
assert len(trace.events) + trace.lost == emitted
assert sorted((work / "followed").read_text().splitlines()) == sorted(
    ctl("print", "s").stdout.splitlines()
)
