import os
import sys
from pathlib import Path

from puppetry import TICK, build_library, running
from recording import Process, Trace, run, wait_until
from sessions import Daemon, ask, build, counted, ctl, enter, process_count, refused, start_session

enter(sys.argv[1])
puppet, emitter = build("puppet"), build("emitter")
library = build_library(Path("a.so").absolute(), "a")


def running_and_later():
    with running(puppet) as early:
        early.ask("tick 2")
        start_session("s", f"{TICK},life:*,work:entry")
        early.ask("tick 3")
        child = int(early.ask("fork 2"))
        early.ask(f"load {library}")
        run(emitter, 1, 1)
        memory = Path(f"/proc/{early.pid}/fd/1000")
        before = memory.stat().st_ino
        early.send("exec")
        wait_until(lambda: memory.exists() and memory.stat().st_ino != before)
        early.ask("tick 1")
        ctl("stop")
        early.ask("tick 1")
        assert Trace("s").values(TICK, "n", early.pid) == [2, 3, 4, 0]
        ctl("start")
        early.ask("tick 1")
        ctl("destroy")
    trace = Trace("s")
    assert trace.values(TICK, "n", early.pid) == [2, 3, 4, 0, 2]
    assert trace.values(TICK, "n", child) == [5, 6]
    assert trace.counts["life:born"] == trace.counts["app:work:entry"] == 1
    assert trace.lost == 0 and not trace.info.get("notices"), trace.info
    assert Path(f"s/ust/uid/{os.geteuid()}/64-bit/channel0_0").exists()


def own_rules():
    with running(puppet) as target:
        start_session("all", f"{TICK},greet:entry")
        ctl("create", "some", "-o", "some")
        ctl("enable-event", "-u", TICK, "-f", "n & 1 == 1")
        ctl("enable-event", "-u", "app:*:entry", "-x", "greet", "-f", "n == 2 || n == 3")
        ctl("add-context", "-u", "-t", "procname")
        ctl("start")
        target.ask("tick 6")
        target.ask("greet Ada")
        ctl("disable-event", "-u", TICK)
        ctl("disable-event", "-u", "-s", "all", "greet:entry")
        target.ask("tick 2")
        target.ask("greet Bob")
        ctl("enable-event", "-u", "greet:entry", "-f", 'name == "C*"')
        target.ask("greet Bob")
        target.ask("greet Cy")
        ctl("disable-channel", "-u", "channel0")
        target.ask("greet Cid")
        ctl("enable-channel", "-u", "channel0")
        target.ask("greet Cleo")
        ctl("destroy", "--all")
    assert Trace("all").values(TICK, "n") == list(range(8))
    assert Trace("all").values("app:greet:entry", "name") == ["Ada"]
    assert Trace("some").values(TICK, "n") == [1, 2, 3, 5]
    assert Trace("some").values("app:greet:entry", "name") == ["Cy", "Cleo"]


def rules_change_under_load():
    start_session("busy", "load:event", channel=["--blocking-timeout", "inf"])
    ctl("create", "changing", "--no-output")
    ctl("add-context", "-u", "-t", "pthread_id")
    ctl("start")
    with Process(emitter, 2, 0, 200) as load:
        for i in range(40):
            ctl("enable-event", "-u", "load:event", "-f", f"n != {i}")
            ctl("disable-event", "-u", "load:event")
        total = int(load.popen.communicate()[0])
    changing = ask("status")[0]
    assert not changing["notices"] and changing["channels"][0]["lost"] == 0, changing
    ctl("destroy", "--all")
    assert counted("busy") == (total, 0)


def tracking():
    with running(puppet) as first, running(puppet) as second:

        def tick():
            first.ask("tick 1")
            second.ask("tick 1")

        start_session("tracked", TICK)
        ctl("track", "-u", "--vpid", first.pid)
        tick()
        ctl("track", "-u", f"--pid={second.pid}")
        ctl("untrack", "-u", "--vpid", first.pid)
        tick()
        ctl("track", "-u", "--vpid", "--all")
        ctl("track", "-u", "--vuid", os.getuid() + 1)
        tick()
        ctl("track", "-u", "--vuid", os.getuid(), "--vgid", os.getgid())
        tick()
        ctl("destroy")
    trace = Trace("tracked")
    assert trace.values(TICK, "n", first.pid) == [0, 3]
    assert trace.values(TICK, "n", second.pid) == [1, 3]


def slots():
    with running(puppet) as target:
        for i in range(8):
            start_session(f"slot{i}", TICK)
        ctl("create", "ninth", "-o", "ninth")
        ctl("enable-event", "-u", TICK)
        assert "all 8 recording slots are in use" in refused("start")
        target.ask("tick 1")
        ctl("stop", "slot0")
        with Process(
            "tracectl", "record", "-o", "held", "-p", target.pid, "-e", "puppet:*"
        ) as held:
            wait_until(lambda: target.ask("recorded") == "1")
            assert f"({target.pid}) is not traced: all its 8" in refused("start", status=4)
            held.finish(2)
        wait_until(lambda: process_count("ninth") == 1)
        target.ask("tick 1")
        ctl("destroy", "--all")
    expected = {"slot0": [0], "slot7": [0, 1], "ninth": [1]}
    assert {name: Trace(name).values(TICK, "n") for name in expected} == expected


def clear_and_regenerate():
    with running(puppet) as target:
        start_session("cleared", TICK)
        target.ask("tick 2")
        ctl("clear")
        target.ask("tick 2")
        next(Path("cleared").rglob("metadata")).unlink()
        ctl("regenerate", "metadata")
        ctl("regenerate", "statedump")
        ctl("stop")
        assert Trace("cleared").values(TICK, "n") == [2, 3]
        assert ctl("view").stdout.count(TICK) == 2
        assert [event["fields"] for event in ask("view")] == [{"n": 2}, {"n": 3}]
        ctl("clear")
        assert Trace("cleared").events == []
        ctl("destroy")


with Daemon():
    running_and_later()
    own_rules()
    rules_change_under_load()
    tracking()
    slots()
    clear_and_regenerate()
