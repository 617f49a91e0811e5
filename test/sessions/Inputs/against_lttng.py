import os
import re
import subprocess
import sys
from pathlib import Path

from recording import run, wait_until
from sessions import Daemon, ctl, enter

here = Path(__file__).parent.absolute()
folder = enter(sys.argv[1])
assert os.getpid() == 1
for private in ("/run", "/dev/shm"):
    run("mount", "-t", "tmpfs", "none", private)
os.environ.update(LTTNG_HOME=str(folder), LTTNG_UST_REGISTER_TIMEOUT="-1")
source = ["-O2", f"-I{here}", here / "shop.c", "-llttng-ust", "-ldl"]
run("clang", *source, "-o", "shop.lttng")
run("weft-cc", "--lttng-ust", *source, "-o", "shop.weft")


def play(tool, program):
    Path(tool).mkdir()
    steps = run(here / "script.sh", tool, folder / program, cwd=tool).stdout
    return steps.replace(str(folder / tool), "").splitlines()


def events_in(trace):
    text = run("babeltrace2", trace).stdout
    return sorted(re.findall(r'(shop:\w+): .*id = (\d+), name = "(\w+)"', text))


def traces_of(tool):
    """By path, with dates taken out."""
    found = {}
    for metadata in Path(tool).rglob("metadata"):
        path = re.sub(r"\d{8}[-T]\d{6}([+-]\d{4})?", "DATE", str(metadata.parent.relative_to(tool)))
        if events := events_in(metadata.parent):
            found[path] = events
    return found


with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"]) as daemon:
    try:
        wait_until(lambda: run("lttng", "--no-sessiond", "list", status=None).returncode == 0)
        theirs = play("lttng", "shop.lttng")
    finally:
        daemon.terminate()

with Daemon():
    ours = play("tracectl", "shop.weft")
    assert ours == theirs, [(a, b) for a, b in zip(ours, theirs) if a != b]
    expected = traces_of("lttng")
    assert traces_of("tracectl") == expected, (traces_of("tracectl"), expected)
    assert len(expected) == 4 and all(len(events) > 1 for events in expected.values())

    # What LTTng has saved loads too.
    ctl("load", "-i", "lttng/saved", "--override-url", "theirs")
    ctl("start", "plain")
    run("./shop.weft", 0)
    ctl("destroy", "plain")
    assert events_in("theirs") == events_in("lttng/again")
