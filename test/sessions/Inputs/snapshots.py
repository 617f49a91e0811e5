import re
import signal
import sys
from pathlib import Path

from puppetry import TICK, running
from recording import Trace
from sessions import Daemon, ask, build, ctl, enter, refused, start_session

enter(sys.argv[1])
puppet = build("puppet")


def snapshot(*options):
    return Path(ask("snapshot", "record", *options)[0]["location"])


def newest(folder, total):
    trace = Trace(folder)
    kept = trace.values(TICK, "n")
    assert kept == list(range(total - len(kept), total)) and len(kept) + trace.lost == total
    return len(kept)


with Daemon(), running("taskset", "-c", "0", puppet) as target:
    start_session("s", TICK, "--snapshot", channel=["--subbuf-size", "16K", "--num-subbuf", "8"])
    assert Trace(snapshot()).events == []
    target.ask("tick 10")
    first = snapshot()
    assert re.fullmatch(r"snapshot-1-\d{8}-\d{6}-1", first.name) and first.parent.name == "s"
    assert newest(first, 10) == 10
    target.ask("tick 10")
    assert newest(snapshot(), 20) == 20
    target.ask("tick 99980")
    assert 3000 < newest(snapshot(), 100000) <= 4096
    assert len(list(Path("s").iterdir())) == 4

    small = snapshot("--name", "small", "--max-size", "16K", "elsewhere")
    assert small.name.startswith("small-") and small.parent.name == "elsewhere"
    assert 500 < newest(small, 100000)
    assert sum(path.stat().st_size for path in small.rglob("channel0_*")) <= 16 << 10

    # What a process wrote outlives it, and the session's stop.
    target.ask("tick 5")
    target.send(f"raise {signal.SIGSEGV}")
    target.finish(status=-signal.SIGSEGV)
    ctl("stop")
    assert newest(snapshot(), 100005) > 3000
    ctl("clear")
    assert Trace(snapshot()).events == []

    assert "del-output 1" in refused("snapshot", "add-output", "other")
    ctl("snapshot", "del-output", "1")
    assert "no snapshot output" in refused("snapshot", "record")
    ctl("snapshot", "add-output", "--name", "o", "--max-size", "1M", "other")
    assert [(o["id"], o["name"], o["max_size"]) for o in ask("snapshot", "list-output")] == [
        (2, "o", 1 << 20)
    ]
    assert snapshot().parent.name == "other"
    assert "/proc/nowhere" in refused("snapshot", "record", "/proc/nowhere")
