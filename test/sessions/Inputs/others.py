"""Runs in mount and pid namespaces of its own, with a /run that nobody else sees."""

import os
import shutil
import socket
import sys
from pathlib import Path

from puppetry import TICK, running
from recording import AS_NOBODY, Trace, run, wait_until
from sessions import Daemon, ask, build, ctl, enter, process_count, start_session

enter(sys.argv[1])
assert os.getpid() == 1
puppet = build("puppet", "-static")
tools = [shutil.which("tracectl"), shutil.which("weft-consumerd"), puppet]
run("mount", "-t", "tmpfs", "-o", "mode=755", "none", "/run")
run("mount", "-t", "tmpfs", "-o", "size=4k", "none", "/dev/shm")
shared = Path("/run/shared")
shared.mkdir()
shared.chmod(0o777)
for tool in tools:
    shutil.copy(tool, shared)
os.chdir(shared)
os.environ["PATH"] = f"{shared}:{os.environ['PATH']}"
del os.environ["WEFT_HOME"]
AS_OTHER = ["setpriv", "--reuid=65533", "--regid=65533", "--clear-groups"]


def in_container(*mounts):
    """The puppet as process 1, under a root in which nothing else of this machine's is."""
    steps = [
        "mount -t tmpfs none root",
        "cp puppet root/inside",
        *mounts,
        "exec chroot root /inside",
    ]
    return running("unshare", "-mpnf", "--kill-child", "sh", "-ec", "\n".join(steps))


def containers():
    Path("root").mkdir()
    start_session("boxes", TICK)
    with in_container("mkdir -p root/run/weft", "mount --bind /run/weft root/run/weft") as first:
        assert first.ask("pid") == "1" and process_count("boxes") == 1
        first.ask("tick 2")
        assert ask("status")[0]["notices"] == []
        with in_container() as second:
            wait_until(lambda: process_count("boxes") == 2)
            second.ask("tick 1")
            ctl("track", "-u", "--vpid", "1")
            second.ask("tick 1")
            second.ask("fork 1")
            warnings = ctl("destroy").stderr
    assert "first events were missed" in warnings and "a child of it is not traced" in warnings
    assert Trace("boxes").values(TICK, "n", 1) == [0, 1, 0, 1]


def sandboxes():
    with running(puppet) as seen:
        start_session("boxed", TICK)
        seen.ask("sandbox 1")
        seen.ask("tick 2")
        ctl("stop")
        ctl("start")
        assert seen.ask("tick 1") == "3"
        ctl("destroy")
    assert Trace("boxed").values(TICK, "n", seen.pid) == [0, 1, 2]


def root_traces_every_user():
    shutil.copy("puppet", "setuid")
    Path("setuid").chmod(0o4755)
    start_session("everybody", TICK)
    run(*AS_NOBODY, "./puppet", input="tick 1\n")
    run(*AS_NOBODY, "env", "WEFT_DISABLE=1", "./setuid", input="tick 2\n")
    ctl("track", "-u", "--vuid", "nobody")
    run(*AS_OTHER, "./puppet", input="tick 5\n")
    run(*AS_NOBODY, "./puppet", input="tick 1\n")
    ctl("destroy")
    assert Trace("everybody").values(TICK, "n") == [0, 0, 1, 0]


def users_are_kept_apart():
    Path("/run/user/65534").mkdir(parents=True)
    os.chown("/run/user/65534", 65534, 65534)
    home = Path("/run/user/65534/weft")
    with Daemon(prefix=AS_NOBODY), running(*AS_OTHER, "./puppet") as stranger:
        for words in (["create", "own", "-o", "own"], ["enable-event", "-u", TICK], ["start"]):
            run(*AS_NOBODY, "tracectl", *words)
        with running(*AS_NOBODY, "./puppet") as own:
            own.ask("tick 1")
            stranger.ask("tick 2")
            intruder = [*AS_OTHER, "env", f"WEFT_HOME={home}"]
            assert "another user's" in run(*intruder, "tracectl", "destroy", "own", status=1).stderr
            # The credentials decide, even where the files' modes would let it in.
            for path in (home, home / "control.sock", home / "offer.sock"):
                path.chmod(0o777)
            assert "not by you" in run(*intruder, "tracectl", "stop", "own", status=1).stderr
            os.seteuid(65533)
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(home / "control.sock"))
                os.seteuid(0)
                assert b"user 65534's" in client.recv(1000)
            run(*intruder, "./puppet", input="tick 3\n")
            denied = run(*AS_OTHER, "cat", f"/proc/{own.pid}/fd/1000", status=1)
            assert "Permission denied" in denied.stderr
            assert (
                "cannot record"
                in run(*AS_OTHER, "tracectl", "record", "-p", own.pid, status=1).stderr
            )
        run(*AS_NOBODY, "tracectl", "destroy", "own")
    assert [event["pid"] for event in Trace("own").events] == [own.pid]
    assert "only you can change" in run(*AS_NOBODY, "weft-consumerd", status=1).stderr


with Daemon():
    containers()
    sandboxes()
    root_traces_every_user()
users_are_kept_apart()
