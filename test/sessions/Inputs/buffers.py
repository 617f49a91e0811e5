import mmap
import os
import random
import re
import signal
import sys
from pathlib import Path

from puppetry import TICK, running
from recording import Process, Trace, is_stopped, run, wait_until
from sessions import Daemon, ask, build, counted, ctl, enter, process_count, start_session

enter(sys.argv[1])
puppet, emitter = build("puppet"), build("emitter")
SMALL = ["--subbuf-size", "8K", "--num-subbuf", "4"]


def while_daemon_is_stopped(name, *options):
    with running("taskset", "-c", "0", puppet) as target:
        start_session(name, TICK, channel=SMALL + list(options))
        daemon.signal(signal.SIGSTOP)
        wait_until(lambda: is_stopped(daemon.pid))
        assert target.ask("tick 5000") == "5000"
        daemon.signal(signal.SIGCONT)
        warning = ctl("stop").stderr
        ctl("destroy")
    trace = Trace(name)
    kept = trace.values(TICK, "n")
    assert len(kept) + trace.lost == 5000 and 500 < len(kept) <= 1024
    assert f"{trace.lost} events were lost" in warning
    return kept


def full_buffers():
    kept = while_daemon_is_stopped("discard", "--discard")
    assert kept == list(range(len(kept)))
    kept = while_daemon_is_stopped("overwrite", "--overwrite")
    assert kept == list(range(5000 - len(kept), 5000))
    kept = while_daemon_is_stopped("bounded", "--blocking-timeout", "50ms")
    assert kept == list(range(len(kept)))
    start_session("blocking", "load:*", channel=SMALL + ["--blocking-timeout", "inf"])
    Process(emitter, 3, 100000).finish()
    ctl("destroy")
    assert counted("blocking") == (300000, 0)


def one_event_then_sleep():
    with running(puppet) as target:
        start_session("sleepy", TICK)
        target.ask("tick 1")
        wait_until(lambda: counted("sleepy") == (1, 0))
        maps = Path(f"/proc/{daemon.pid}/numa_maps")
        if maps.exists():
            node = next(Path("/sys/devices/system/cpu/cpu0").glob("node*")).name[4:]
            assert policy_of_first_ring(target.pid) == f"prefer:{node}"
        ctl("destroy")


def policy_of_first_ring(pid):
    """Shared memory's policy is the file's, so any mapping of the rings shows it."""
    with open(f"/proc/{pid}/fd/1000", "r+b") as file:
        size = Path(file.name).stat().st_size
        for offset in range(0, size, 1 << 20):
            with mmap.mmap(file.fileno(), 4096, offset=offset):
                line = re.search(
                    r" (\S+) file=/memfd:weft", Path("/proc/self/numa_maps").read_text()
                )
                if line[1] != "default":
                    return line[1]
    return "default"


def dead_and_stopped_writers():
    """Neither holds up another process, and what they had finished is kept."""
    chance = random.Random(5)
    start_session("dying", "load:event", channel=["--blocking-timeout", "inf"])
    with Process(emitter, 1, 0, 100) as stopped:
        wait_until(lambda: process_count("dying") == 1)
        stopped.signal(signal.SIGSTOP)
        for _ in range(10):
            with Process(emitter, 2, 0, 100):
                goal = ask("status")[0]["channels"][0]["events"] + chance.randrange(1, 500)
                wait_until(lambda: ask("status")[0]["channels"][0]["events"] >= goal)
        with Process(emitter, 1, 1000) as healthy:
            healthy.finish()
        ctl("destroy")
    trace = Trace("dying")
    threads = {}
    for event in trace.events:
        threads.setdefault(event["tid"], []).append(event["fields"]["n"])
    assert trace.lost == 0 and all(seen == list(range(len(seen))) for seen in threads.values())
    assert len(trace.values("load:event", "n", healthy.pid)) == 1000


def files_in_a_ring():
    limits = ["--tracefile-size", "64K", "--tracefile-count", "3", "--blocking-timeout", "inf"]
    start_session("files", "load:event", channel=SMALL + limits)
    Process("taskset", "-c", "0", emitter, 1, 200000).finish()
    ctl("destroy")
    sizes = [path.stat().st_size for path in Path("files").rglob("channel0_*[0-9]")]
    assert max(sizes) <= 64 << 10 and sum(sizes) <= 4 * 64 << 10, sizes
    kept = Trace("files").values("load:event", "n")
    assert len(kept) > 4000 and kept == list(range(200000 - len(kept), 200000))


def full_disk():
    Path("small").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1m", "none", "small")
    start_session("small", "load:event", channel=["--blocking-timeout", "inf"])
    run(emitter, 1, 100000)
    wait_until(lambda: "No space" in ctl("status").stdout)
    run("mount", "-o", "remount,size=64m", "small")
    wait_until(lambda: run(emitter, 1, 1) and ask("status")[0]["trouble"] == "")
    warning = ctl("stop").stderr
    (state,) = ask("status")
    ctl("destroy")
    events, lost = counted("small")
    assert events + lost == state["channels"][0]["events"] > 100000
    assert lost == state["unstored"] > 0 and f"{lost} events could not be stored" in warning
    assert Path("small/ust").stat().st_mode & 0o007 == 0


with Daemon() as daemon:
    if os.getpid() == 1 and os.geteuid() == 0:
        full_disk()
    full_buffers()
    one_event_then_sleep()
    dead_and_stopped_writers()
    files_in_a_ring()
