import os
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

from puppetry import TICK, running
from recording import Process, Trace, run, wait_until
from sessions import Daemon, ask, build, counted, ctl, enter, process_count, start_session

enter(sys.argv[1])
puppet, emitter = build("puppet"), build("emitter")


def connect(name, kind=socket.SOCK_STREAM):
    client = socket.socket(socket.AF_UNIX, kind)
    client.connect(f"home/{name}.sock")
    return client


def bad_clients():
    start_session("s", TICK)
    silent = [connect("control") for _ in range(300)]
    silent += [connect("offer", socket.SOCK_SEQPACKET) for _ in range(600)]
    for request, cause in [
        (b"hello\n", b"does not understand"),
        (b'{"version":99,"command":"list"}\n', b"restart weft-consumerd"),
        (b'{"version":1,"command":"create","arguments":{"config":{"name":"../x"}}}\n', b"name"),
        (b"[" * 100000 + b"\n", b"too deeply"),
        (b" " * (4 << 20), b"over the limit"),
    ]:
        with connect("control") as client:
            client.sendall(request)
            assert cause in client.makefile("rb").readline(), request[:80]
    with connect("control") as client:
        client.sendall(b'{"version":1,"command":"list"}\n')
    for payload, files in [(b"junk", []), (b"WEFTCTRL" + bytes(8), [0, os.memfd_create("weft")])]:
        with connect("offer", socket.SOCK_SEQPACKET) as client:
            socket.send_fds(client, [payload], files[-1:])
            assert client.recv(1) == b""
    run(puppet, input="tick 3\n")
    ctl("destroy")
    assert Trace("s").values(TICK, "n") == [0, 1, 2]


def scribbling_programs():
    start_session("scribbled", TICK)
    with running(puppet) as healthy:
        for seed in range(6):
            with running(puppet) as vandal:
                vandal.ask("tick 100")
                vandal.ask(f"scribble {seed}")
                healthy.ask("tick 1")
                ctl("list", "-u")
                ctl("enable-event", "-u", "greet", "-f", f'name == "{seed}"')
        ctl("destroy")
    assert Trace("scribbled").values(TICK, "n", healthy.pid) == list(range(6))


def nothing_is_left_behind():
    def held():
        maps = Path(f"/proc/{daemon.pid}/maps").read_text()
        return len(os.listdir(f"/proc/{daemon.pid}/fd")), maps.count("memfd:weft")

    wait_until(lambda: held()[1] == 0)
    before = held()
    start_session("short", "life:born")
    run("sh", "-c", f"for i in $(seq 300); do {emitter} 1 1; done")
    ctl("destroy")
    assert counted("short") == (300, 0)
    wait_until(lambda: held() <= before)


def stopped_daemon():
    """A program starts all the same, and the trace says what it lacks."""
    start_session("late", TICK)
    daemon.signal(signal.SIGSTOP)
    with running(puppet) as target:
        target.ask("tick 1")
        wait_until(lambda: time.time() - Path("home/offer.sock").stat().st_mtime > 5)
        calls = run("strace", "-e", "ppoll,sendmsg", puppet, input="").stderr
        assert "sendmsg" in calls and "ppoll" not in calls
        daemon.signal(signal.SIGCONT)
        wait_until(lambda: len(ask("status")[0]["notices"]) == 2)
        target.ask("tick 1")
        assert f"({target.pid}): its first events were missed" in ctl("destroy").stderr
    assert Trace("late").values(TICK, "n") == [1]


def killed_daemon():
    with running(puppet) as target:
        with Daemon() as first:
            start_session("first", f"{TICK},puppet:*", channel=["--blocking-timeout", "inf"])
            assert "already" in run("weft-consumerd", status=1).stderr
            target.ask("tick 1")
            wait_until(lambda: counted("first") == (1, 0))
            first.kill()
        # Within a sub-buffer it notices, and turns its probes off.
        target.ask("tick 1000000")
        target.ask("recorded")
        assert target.ask("recorded") == "0"
        assert run(puppet, input="tick 1\n").stdout == "1\n"
        with Daemon():
            start_session("second", TICK)
            target.ask("tick 1")
    assert Trace("second").values(TICK, "n") == [1000001]
    ctl("repair", "first")
    assert Trace("first").values(TICK, "n") == [0]


def other_homes_are_left_alone():
    with running("env", "WEFT_HOME=/elsewhere", puppet), running("env", "-i", puppet) as homeless:
        assert [process["pid"] for process in ask("list", "-u")] == [homeless.pid]
        start_session("found", TICK)
        # It cannot offer itself, and is not new when it becomes a traced program.
        with Process("env", "-i", "sh", "-c", f"read line; exec {puppet}") as late:
            ctl("regenerate", "statedump")
            late.send("go")
            wait_until(lambda: process_count("found") == 2)
            ctl("destroy")


def removed_files():
    start_session("kept", TICK)
    Path("home/control.sock").unlink()
    Path("home/offer.sock").unlink()
    wait_until(lambda: len(list(Path("home").glob("*.sock"))) == 2)
    run(puppet, input="tick 1\n")
    shutil.rmtree("home")
    daemon.finish()
    assert Trace("kept").values(TICK, "n") == [0]


def service_manager():
    """It hears of the daemon that it has started, once that listens."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(120)
        manager.bind("")
        with Daemon(env={**os.environ, "NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()}):
            assert manager.recv(100) == b"READY=1"
            ctl("--no-sessiond", "list")


service_manager()
killed_daemon()
with Daemon() as daemon:
    bad_clients()
    scribbling_programs()
    nothing_is_left_behind()
    stopped_daemon()
    if os.getpid() == 1:
        other_homes_are_left_alone()
    removed_files()
