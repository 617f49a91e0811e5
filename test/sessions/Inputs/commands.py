import os
import signal
import sys
from pathlib import Path

from puppetry import TICK, running
from recording import Process, Trace, wait_until
from sessions import Daemon, ask, build, ctl, enter, refused

folder = enter(sys.argv[1])
puppet = build("puppet")
os.environ["WEFT_HOME"] = str(folder / ("a home that is longer than a socket's address" * 3))
home = Path(os.environ["WEFT_HOME"])


def starting_the_daemon():
    assert "no daemon is running" in refused("list")
    assert "--no-sessiond" in refused("--no-sessiond", "create", "s")
    creators = [Process("tracectl", "create", f"s{i}") for i in range(4)]
    assert [creator.finish() for creator in creators] == [""] * 4
    assert [session["name"] for session in ask("list")] == ["s0", "s1", "s2", "s3"]
    assert ask("list", "s0")[0]["location"].startswith(f"{home}/lttng-traces/s0-2")
    ctl("set-session", "s2")
    ctl("enable-event", "-u", TICK)
    ctl("start")
    with running(puppet) as target:
        target.ask("tick 2")
    location = ask("status")[0]["location"]
    os.kill(int((home / "daemon.pid").read_text()), signal.SIGTERM)
    wait_until(lambda: "stopped" in (home / "daemon.log").read_text())
    assert Trace(location).values(TICK, "n") == [0, 1]


def names():
    for name in ("../up", "a/b", "..", ".", "a\nb", "x" * 300):
        assert "name" in refused("create", name), name
    ctl("create", "--snapshot", "-o", "out", "--", "-é $(x) *")
    assert "name" in refused("enable-channel", "-u", "../c")
    ctl("enable-event", "-u", "\x1b[2Jx,f<int, char>")
    rules = ask("status")[0]["channels"][0]["rules"]
    assert [rule["name"] for rule in rules] == ["\x1b[2Jx", "f<int, char>"]
    assert "\x1b" not in ctl("status").stdout + ctl("status", "--json").stdout
    ctl("start")
    assert "name" in refused("snapshot", "record", "--name", "../../up")
    ctl("destroy")
    assert not list(folder.rglob("up*"))


def refusals():
    ctl("create", "s", "--no-output")
    for words, status, cause in [
        (["create", "t", "--shm-path", "x"], 1, "--shm-path"),
        (["create", "t", "-F", "ctf-2"], 1, "ctf-2"),
        (["create", "t", "-o", "/proc/nowhere"], 1, "/proc/nowhere"),
        (["create", "t", "-U", "ftp://x"], 1, "ftp://x"),
        (["--mi", "xml", "list"], 1, "--json"),
        (["enable-event", "--jul", "x"], 1, "--jul"),
        (["enable-event", "-k", "sched_switch"], 1, "kernel's own code"),
        (["enable-event", "-u", "x", "--loglevel", "LOUD"], 1, "LOUD"),
        (["enable-event", "-u", "x", "-f", "a == == 1"], 1, "^"),
        (["enable-channel", "-u", "c", "--subbuf-size", "1T"], 1, "limit"),
        (["enable-channel", "-u", "c", "--subbuf-size", "big"], 1, "not a size"),
        (["add-context", "-u", "-t", "perf:thread:cycles"], 3, "perf"),
        (["untrack", "-u", "--vpid", "1"], 1, "tracks every vpid"),
        (["enable-rotation", "--timer", "1s"], 1, "no trace to rotate"),
        (["start", "--bogus"], 2, "--bogus"),
        (["list", "nobody"], 1, "no session or file"),
    ]:
        assert cause in refused(*words, status=status), words
    assert ask("status")[0]["channels"] == []
    outcome = ctl("--json", "start", "nope", status=1).stdout
    assert '"success":false' in outcome and "no session nope" in outcome
    ctl("enable-channel", "-u", "c", "--buffers-pid", "--monitor-timer=0", "--output", "mmap")
    assert ctl("--quiet", "destroy").stdout == ""


def lttngs_other_forms():
    assert "openat" in ctl("list", "-k", "--syscall").stdout.split()
    ctl("create", "s", "--snapshot", "--no-output")
    ctl("snapshot", "add-output", "out")
    ctl("snapshot", "del-output", "1")
    ctl("enable-event", "-u", TICK)
    ctl("start")
    assert "regenerated" in ctl("metadata", "regenerate", "-s", "s").stdout
    ctl("destroy")


def unknown_fields():
    ctl("create", "s", "--no-output")
    ctl("enable-event", "-u", TICK, "-f", "m == 1")
    ctl("start")
    with running(puppet) as target:
        (listed,) = ask("list", "-u")
        assert listed["pid"] == target.pid
        assert {"name": TICK, "log_level": 13, "fields": [{"name": "n", "type": "long"}]} in listed[
            "probes"
        ]
        assert "^" in ctl("enable-event", "-u", TICK, "-f", "k == 1").stderr
        assert ctl("enable-event", "-u", TICK, "-f", "n == 1").stderr == ""
    assert "m == 1" in ctl("destroy").stderr


def saving():
    ctl("create", "kept", "-o", "kept")
    sizes = ["--subbuf-size", "64 KiB", "--num-subbuf", "8", "-C", "100M", "-W", "3"]
    ctl("enable-channel", "-u", "c", *sizes, "--switch-timer", "20000", "--deref", "all")
    ctl("enable-event", "-u", "-c", "c", "app:*", "-x", "greet,main", "-f", "n < 2 && n >= 0")
    ctl("add-context", "-u", "-t", "pthread_id")
    ctl("track", "-u", "--vuid", os.getuid())
    ctl("enable-rotation", "--timer", "1.5h", "--size", "100 MiB")
    ctl("start")
    (before,) = ask("status")
    assert (before["rotation_period_ns"], before["rotation_size"]) == (5400 * 10**9, 100 << 20)
    assert before["channels"][0]["switch_timer_ns"] == 20 * 10**6
    ctl("save")
    assert "--force" in refused("save", "kept")
    assert "already" in refused("load", "kept")
    saved = home / "sessions/kept.lttng"
    text = saved.read_text()
    for variant in (text, "\ufeff" + text.replace("\n", "\r\n"), "\n" + text.replace("\n", "\n\n")):
        saved.write_bytes(variant.encode())
        ctl("load", "--force", "kept")
        assert ask("status") == [before]
    ctl("load", "-i", saved, "--override-name", "copy", "--override-url", "file://copy")
    with running(puppet) as target:
        target.ask("tick 3")
    ctl("destroy", "-a")
    assert Trace("copy").values(TICK, "n") == [0, 1]
    Path("bad.lttng").write_text(text.replace("<started>true", "<started>soon"))
    assert "bad.lttng:" in refused("load", "-i", "bad.lttng")
    (home / "sessions/auto").mkdir()
    saved.rename(home / "sessions/auto/kept.lttng")


starting_the_daemon()
with Daemon():
    names()
    refusals()
    lttngs_other_forms()
    unknown_fields()
    saving()
with Daemon():
    assert [(session["name"], session["active"]) for session in ask("list")] == [("kept", True)]
