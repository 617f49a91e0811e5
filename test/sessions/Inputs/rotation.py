import collections
import re
import shutil
import sys
from pathlib import Path

from recording import Process, Trace, run
from sessions import Daemon, Watcher, ask, build, counted, ctl, enter, printed, start_session

enter(sys.argv[1])
emitter = build("emitter")


def chunks_of(name):
    chunks = sorted(Path(name, "archives").iterdir(), key=lambda c: int(c.name.rsplit("-", 1)[1]))
    assert all(re.fullmatch(r"(\d{8}T\d{6}[+-]\d{4}-){2}\d+", chunk.name) for chunk in chunks)
    return chunks


def a_thousand_under_load():
    """The buffers are small enough for some events to be lost."""
    start_session("many", "load:event", channel=["--subbuf-size", "8K", "--num-subbuf", "2"])
    with Watcher("--count", 1000) as watcher, Process(emitter, 3, 0, 500) as load:
        ctl("enable-rotation", "--timer", "3ms")
        assert [watcher.next()["rotation"] for _ in range(1000)] == list(range(1000))
        ctl("disable-rotation", "--timer")
        total = int(load.popen.communicate()[0])
    ctl("destroy")

    chunks = chunks_of("many")
    seen = collections.defaultdict(list)
    for event in printed("many"):
        seen[event["tid"]].append(event["fields"]["n"])
    assert all(numbers == sorted(set(numbers)) for numbers in seen.values())
    each = [counted(chunk) for chunk in chunks]
    assert sum(events for events, _ in each) == sum(map(len, seen.values()))
    assert sum(map(sum, each)) == total, (each, total)

    # By babeltrace2's clock, each chunk's events come after those of the one before.
    last = 0
    for chunk, (events, _) in list(zip(chunks, each))[400:440]:
        lines = run("babeltrace2", "--clock-cycles", chunk).stdout.splitlines()
        times = [int(line[1:21]) for line in lines]
        assert len(times) == events and all(time > last for time in times)
        last = max(times, default=last)


def by_hand_and_by_size():
    start_session("few", "load:event", channel=["--blocking-timeout", "inf", "--subbuf-size=16K"])
    run(emitter, 1, 10)
    shutil.move(ask("rotate")[0]["location"], "moved")
    assert len(Trace("moved").events) == 10
    run(emitter, 1, 20)
    shutil.rmtree(Path(ask("rotate")[0]["location"]).parent)
    ctl("enable-rotation", "--size", "1M")
    run(emitter, 1, 300000)
    last = ask("destroy")[0]["location"]
    chunks = chunks_of("few")
    assert str(chunks[-1].absolute()) == last and counted("few") == (300000, 0)
    sizes = [sum(file.stat().st_size for file in c.rglob("channel0_*")) for c in chunks]
    assert len(sizes) >= 6 and all(1 << 20 <= size < 1.3 * 2**20 for size in sizes[:-1]), sizes


with Daemon():
    a_thousand_under_load()
    by_hand_and_by_size()
