import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from recording import Process, run
from sessions import Daemon, ask, ctl, enter, refused, start_session

here = Path(__file__).parent.absolute()
enter(sys.argv[1])
run("weft-cc", "-O2", here / "stepper.c", "-o", "stepper")


@contextmanager
def stepping(name, events="handle", *create):
    start_session(name, events, *create)
    with Process("./stepper") as program:
        assert program.popen.stdout.readline() == "waiting\n"
        yield lambda: program.ask("")
        ctl("destroy")


def calls(folder):
    return [call for call in ask("tree", folder) if call["function"] == "handle"]


def assert_pairs_are_true_or_marked(folder):
    for call in calls(folder):
        if call.get("args") and "retval" in call and not call.get("spans_gap"):
            assert call["args"]["i"] == call["retval"], call


with Daemon():
    with stepping("stopped") as step:
        began = time.monotonic_ns()
        step()
        ctl("stop")
        longest = time.monotonic_ns() - began
        time.sleep(longest / 1e9 + 0.1)
    assert 0 < calls("stopped")[1]["duration_ns"] <= longest, calls("stopped")

    with stepping("changed") as step:
        ctl("disable-event", "-u", "handle")
        step()
        ctl("enable-event", "-u", "handle")
        step()
    assert_pairs_are_true_or_marked("changed")
    assert any(call.get("spans_gap") for call in calls("changed"))

    with stepping("rotated") as step:
        for _ in range(2):
            ctl("rotate")
            step()
    assert ask("info", "rotated")[0]["gaps"] == 0
    shutil.rmtree(*Path("rotated/archives").glob("*-1"))
    assert ask("info", "rotated")[0]["gaps"] == 1
    assert_pairs_are_true_or_marked("rotated")

    with stepping("cleared") as step:
        ctl("rotate")
        step()
        ctl("clear")
        step()
    assert_pairs_are_true_or_marked("cleared")

    with stepping("snapshots", "handle", "--snapshot") as step:
        for _ in range(3):
            step()
            ctl("snapshot", "record")
    assert [call["args"]["i"] for call in calls("snapshots")] == [0, 1, 2, 3]
    assert ask("info", "snapshots")[0]["events"] == 7
    for number, folder in enumerate(list(Path("snapshots").iterdir())):
        folder.rename(f"snapshots/renamed{number}")
    assert ask("info", "snapshots")[0]["events"] == 7

    with stepping("entries", "handle:entry,handel") as step:
        step()
        assert "no probe has matched 'handel'" in ctl("stop").stderr
    assert [(c["outcome"], c["duration_ns"]) for c in calls("entries")] == [("exit_lost", 0)] * 2

    ctl("create", "twice", "-o", "twice")
    for channel in ("a", "b"):
        ctl("enable-channel", "-u", channel)
        ctl("enable-event", "-u", "handle", "-c", channel)
    ctl("start")
    run("./stepper", input="\n")
    ctl("destroy")
    assert "two channels have recorded handle" in ctl("report", "twice").stderr

    trigger = "add-trigger --condition call-longer-than 1ms --name a --name b --action notify"
    assert "takes one --name" in refused(*trigger.split())
