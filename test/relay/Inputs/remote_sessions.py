"""What a local session does, through a relay."""

import re
import shutil
import signal
import sys
from pathlib import Path

from live import check_against_files, viewers
from puppetry import TICK, running
from recording import Trace, run, wait_until
from relaying import Proxy, Relay, check_ticks, start
from sessions import Daemon, Watcher, ask, ctl, enter, process_count, refused


def begin(name, url, *create, channel=()):
    ctl("create", name, "--set-url", url, *create)
    if channel:
        ctl("enable-channel", "-u", "c", *channel)
    ctl("enable-event", "-u", TICK, *(["-c", "c"] if channel else []))
    ctl("start")


def ticks(folder):
    return Trace(folder).values(TICK, "n")


def archives(folder):
    return sorted((folder / "archives").iterdir(), key=lambda path: int(path.name.split("-")[-1]))


def rotation_and_clear(work, puppet):
    with Relay(work) as relay:
        begin("r", Proxy(relay).url)
        folder = relay.folder("r")
        with running(puppet) as program, Watcher() as watcher:
            program.ask("tick 10")
            assert "/r/archives/" in ctl("rotate").stdout
            assert ticks(archives(folder)[0]) == list(range(10))
            while "/r/archives/" not in str(watcher.next()):
                pass

            program.ask("tick 10")
            relay.stop(signal.SIGKILL)
            ctl("rotate", "--no-wait")
            wait_until(lambda: "the relay at" in ctl("status").stdout)
            relay.start()
            wait_until(lambda: "the relay at" not in ctl("status").stdout)
            program.ask("tick 10")
            ctl("clear")
            program.ask("tick 10")
            ctl("stop")
            assert ticks(archives(folder)[1]) == list(range(10, 20))
            assert ticks(folder) == [*range(20), *range(30, 40)]
            ctl("regenerate", "metadata")
            ctl("start")
            wait_until(lambda: process_count("r") == 1)
            program.ask("tick 10")
            ctl("destroy")
        assert ticks(archives(folder)[2]) == list(range(30, 50))
        assert [path.name for path in folder.glob("[!.]*")] == ["archives"]


def rotations_under_load_with_restarts(work, puppet):
    with Relay(work) as relay:
        begin("l", Proxy(relay).url)
        ctl("enable-rotation", "--timer", "20ms")
        with running(puppet) as program:
            for turn in range(1, 4):
                while len(list(relay.folder("l").glob("archives/*"))) < 10 * turn:
                    count = int(program.ask("tick 20"))
                    ctl("status")
                relay.stop(signal.SIGKILL)
                relay.start()
            wait_until(lambda: "the relay at" not in ctl("status").stdout)
        ctl("destroy")
        relay.await_log("/l: ended")
        assert check_ticks(relay.folder("l"), count) == 0


def snapshots(work, puppet):
    with Relay(work) as relay:
        begin("f", relay.url, "--snapshot")
        with running(puppet) as program:
            for _ in range(2):
                program.ask("tick 10")
                ctl("snapshot", "record")
        ctl("destroy")
        taken = sorted(relay.folder("f").glob("snapshot-1-*"))
        assert [ticks(folder) for folder in taken] == [list(range(10)), list(range(20))]


def snapshot_by_a_trigger(work, puppet):
    """It is announced once the relay has it, under the name that the relay chose."""
    (work / "token").write_text("sesame")
    with Relay(work, "--token-file", work / "token") as relay:
        relay.folder("t").mkdir(parents=True)
        proxy = Proxy(relay)
        proxy.is_open.clear()
        ctl("create", "t", "--snapshot", "--no-output")
        ctl("enable-event", "-u", TICK)
        ctl("start")
        condition = ["--condition", "event-rule-matches", "--name", "app:greet:entry"]
        where = ["--url", proxy.url, "--compress", "--token-file", work / "token"]
        ctl("add-trigger", "--name", "g", *condition, "--action", "snapshot-session", "t", *where)
        with running(puppet) as program, Watcher() as watcher:
            program.ask("tick 10")
            program.ask("greet you")
            proxy.is_open.set()
            while "location" not in (notification := watcher.next()):
                pass
            assert "/t-2/snapshot" in notification["location"], notification
            assert ticks(relay.folder("t-2")) == list(range(10))
        ctl("remove-trigger", "g")
        ctl("destroy")


def limits_on_files(work, puppet):
    with Relay(work) as relay:
        begin("d", relay.url, channel=["--tracefile-size=64K", "--tracefile-count=3"])
        run(puppet, input="tick 50000\n")
        ctl("destroy")
        files = list(relay.folder("d").glob("ust/uid/*/64-bit/c_*"))
        assert all(file.stat().st_size <= 65536 and file.name[-1] in "012" for file in files)
        trace = Trace(relay.folder("d"))
        assert trace.values(TICK, "n")[-1] == 49_999 and len(trace.events) < 40_000
        assert "older events were removed" in trace.info["notices"][0]


def live_from_before_the_start(work, puppet):
    with Relay(work) as relay:
        assert "100.00 ms" in ctl("create", "--live", "100000", "v", "--set-url", relay.url).stdout
        with viewers(work, relay, "v") as started:
            ctl("enable-event", "-u", TICK)
            ctl("start")
            for turn, orders in enumerate(("rotate", "stop start", "rotate rotate", "stop"), 1):
                run(puppet, input="tick 5\nfork 5\ntick 5\n")
                for order in orders.split():
                    ctl(order)
                for viewer in started:
                    viewer.await_lines(15 * turn)
            ctl("destroy")
            assert len(check_against_files(started, relay.folder("v")).events) == 60


def viewers_outrun_by_the_limit_on_files(work, puppet):
    with Relay(work) as relay:
        begin("o", relay.url, "--live", channel=["--tracefile-size=16K", "--tracefile-count=2"])
        with viewers(work, relay, "o") as started, running(puppet) as program:
            program.ask("tick 10")
            for viewer in started:
                viewer.await_lines(10)
                viewer.popen.send_signal(signal.SIGSTOP)
            program.ask("tick 20000")
            ctl("rotate")
            program.ask("tick 10")
            relay.await_events(20_020)
            for viewer in started:
                viewer.popen.send_signal(signal.SIGCONT)
                wait_until(lambda: "20019" in viewer.path.read_text())
            ctl("destroy")
            for viewer in started[:2]:
                shown = len(viewer.finish())
                lost = re.findall(r"(\d+) events?", viewer.errors.read_text())
                assert shown < 20_000 and shown + sum(map(int, lost)) == 20_020, (shown, lost)
            started[2].finish()
            assert "events may be missing" in started[2].errors.read_text()


def blocking_loses_nothing(work, puppet):
    """A channel that is to block does so for a relay that is slow, however small the budget."""
    with Relay(work) as relay:
        buffers = ["--subbuf-size=64K", "--num-subbuf=2", "--blocking-timeout=inf"]
        begin("b", Proxy(relay).url, "--resend-budget=2M", channel=buffers)
        run(puppet, input="tick 2000000\n")
        ctl("destroy")
        info = ask("info", relay.folder("b"))[0]
        assert (info["events"], info["lost"]) == (2_000_000, 0), info


def mistakes(work, puppet):
    (work / "right").write_text("right")
    (work / "wrong").write_text("wrong")
    with Relay(work, "--token-file", work / "right", "--disallow-clear") as relay:
        create = ["create", "m", "--set-url", relay.url, "--token-file"]
        assert "write net://localhost" in refused("create", "m", "--set-url", "localhost")
        assert "the token is wrong" in refused(*create, work / "wrong")
        begin("m", relay.url, "--token-file", work / "right")
        run(puppet, input="tick 5\n")
        assert "--disallow-clear" in refused("clear")
        ctl("save", "-o", work / "saved")
        ctl("destroy")
        assert ctl(*create, work / "right").stdout.strip().endswith("/m-2")
        ctl("destroy")
        again = ["--override-url", f"{relay.url}/again", "--token-file", work / "also"]
        shutil.move(work / "right", work / "also")
        ctl("load", "-i", work / "saved", *again)
        ctl("destroy", "m")
        relay.await_log("/again: ended")
        assert ticks(relay.folder("m")) == list(range(5))


enter(Path(sys.argv[1] + ".home"))
with Daemon():
    start(
        [
            rotation_and_clear,
            rotations_under_load_with_restarts,
            snapshots,
            snapshot_by_a_trigger,
            limits_on_files,
            live_from_before_the_start,
            viewers_outrun_by_the_limit_on_files,
            blocking_loses_nothing,
            mistakes,
        ]
    )
