"""Whatever happens to the link or the relay, each event is stored once or counted lost."""

import json
import random
import shutil
import signal
import time

from puppetry import TICK, launch
from recording import SUMMARY, Trace, run, wait_until
from relaying import Proxy, Relay, check_ticks, record, start


def plain_and_compressed(work, puppet):
    with Relay(work) as relay:
        proxy = Proxy(relay)
        sizes = []
        for name, options in (("puppet", []), ("puppet-2", ["--compress"])):
            summary = record(puppet, proxy.url, 30_000, *options)
            assert summary.strip().endswith(f"/{name}"), summary
            assert check_ticks(relay.folder(name), 30_000, summary) == 0
            sizes.append(proxy.passed - sum(sizes))
        assert sizes[1] < sizes[0] / 2, sizes
        relay.await_log("puppet-2: ended with 30000 events, 0 lost")
        assert [path.name for path in (relay.output / ".state").iterdir()] == ["lock"]


def cut_at_each_step(work, puppet):
    """Before, inside and after each message of the handshakes, and then among the steps."""
    places = {
        ("control", False): [0, 4, 8, 12, 40],
        ("control", True): [0, 8, 12, 16, 20, 60, 200, 260],
        ("data", False): [0, 8, 12, 30, 125, 140, 500, 3000],
        ("data", True): [0, 8, 16, 20],
    }
    plan = []

    def cut(port, is_answer, offset, data):
        if plan and plan[0][0] == (port, is_answer) and plan[0][1] < offset + len(data):
            return max(0, plan.pop(0)[1] - offset)

    with Relay(work) as relay:
        proxy = Proxy(relay, cut)
        with launch(puppet, proxy.url, "--relay-timeout", "20s") as recorder:
            ticks = int(recorder.ask("tick 10"))
            for step in [(key, at) for key, offsets in places.items() for at in offsets]:
                # The first cut ends the connection that is up, and the second meets the next.
                plan.extend([(("data", False), 0), step])
                while plan:
                    ticks = int(recorder.ask("tick 20"))
                    time.sleep(0.02)
                relay.await_events(ticks)
            summary = recorder.finish()
        assert check_ticks(relay.folder("puppet"), ticks, summary) == 0
        assert relay.metric("weft_relay_resumptions_total") >= 25
        assert relay.metric("weft_relay_sessions_begun_total") == 1


def last_answer_is_lost(work, puppet):
    def cut(port, is_answer, offset, data):
        closed = list(relay.output.glob("*/puppet/ust/uid/*/64-bit/metadata"))
        if is_answer and not cuts and closed and '"note":"end"' in closed[0].read_text():
            cuts.append(port)
            return 0

    cuts = []
    with Relay(work, "--linger", "0") as relay:
        summary = record(puppet, Proxy(relay, cut).url, 100)
        assert cuts and check_ticks(relay.output, 100, summary) == 0


def relay_is_killed_mid_write(work, puppet):
    chance = random.Random(7)
    with Relay(work) as relay:
        with launch(puppet, Proxy(relay).url) as recorder:
            recorder.ask("pid")
            for number in [signal.SIGKILL] * 5 + [signal.SIGTERM]:
                recorder.send("tick 20000")
                relay.await_events(chance.randrange(1, 5000))
                relay.stop(number)
                # As if it had been stopped inside a write.
                for file in relay.output.glob("*/*/ust/uid/*/64-bit/[cm]*"):
                    with open(file, "ab") as stream:
                        stream.write(b"\xc1\x1f\xfc\xc1 torn" if number == signal.SIGKILL else b"")
                relay.start()
                recorder.popen.stdout.readline()
            summary = recorder.finish()
        assert check_ticks(relay.output, 120_000, summary) == 0


def past_the_budget(work, puppet):
    """The program goes on while there is no relay, and so do the processes that it starts."""
    with Relay(work) as relay:
        with launch(puppet, Proxy(relay).url, "--resend-budget", "1M") as recorder:
            recorder.ask("tick 100")
            relay.await_events(100)
            relay.stop(signal.SIGKILL)
            recorder.ask("tick 200000")
            for _ in range(20):
                recorder.ask("fork 50")
            while "resend budget" not in recorder.popen.stderr.readline():
                pass
            relay.start()
            relay.await_events(10_000)
            summary = recorder.finish()
        trace = Trace(relay.output, summary)
        assert trace.lost > 100_000 and len(trace.events) + trace.lost == 201_100
        seen = [(event["pid"], event["fields"]["n"]) for event in trace.events]
        assert len(set(seen)) == len(seen)
        assert any("resend budget" in notice for notice in trace.info["notices"])


def relay_has_lost_its_files(work, puppet):
    with Relay(work) as relay:
        with launch(puppet, Proxy(relay).url) as recorder:
            recorder.ask("tick 100")
            relay.await_events(100)
            relay.stop()
            shutil.move(relay.output, work / "earlier")
            relay.start()
            recorder.ask("tick 100")
            recorder.finish()
        # The last acknowledgement may not have arrived.
        assert Trace(relay.output).values(TICK, "n") in (list(range(100, 200)), list(range(200)))
        assert Trace(work / "earlier").values(TICK, "n") == list(range(100))


def folder_is_removed(work, puppet):
    """While its sender is here, or away. Another session may get the name, and keeps its events."""
    for is_away in (False, True):
        with Relay(work, "--linger", "0") as relay:
            is_cut = []
            proxy = Proxy(relay, lambda *_: 0 if is_cut else None)
            with launch(puppet, proxy.url) as recorder:
                recorder.ask("tick 100")
                relay.await_events(100)
                if is_away:
                    is_cut.append(True)
                    relay.await_log("its sender has not come back")
                shutil.rmtree(relay.folder("puppet") if is_away else relay.output)
                other = record(puppet, relay.url, 1000)
                is_cut.clear()
                recorder.ask("tick 100")
                summary = recorder.finish()
            theirs, ours = [relay.folder(text.strip().split("/")[-1]) for text in (other, summary)]
            assert check_ticks(theirs, 1000, other) == 0
            assert Trace(ours).values(TICK, "n") in (list(range(100, 200)), list(range(200)))
            assert SUMMARY.search(summary).groups() == ("200", "0")
        shutil.rmtree(relay.output)


def slow_link_on_loopback(work, puppet):
    """Such as a tunnel. Were the program to wait for it, nothing would be lost."""
    is_slow = [True]

    def pace(port, is_answer, offset, data):
        time.sleep(len(data) / 1e6 if is_slow else 0)

    with Relay(work) as relay:
        small = ["--resend-budget", "1M", "--buffer-size", "1M"]
        with launch(puppet, Proxy(relay, pace).url, *small) as recorder:
            recorder.ask("tick 1000000")
            is_slow.clear()
            summary = recorder.finish()
        info = json.loads(run("tracectl", "info", "--json", relay.output).stdout)
        assert SUMMARY.search(summary).groups() == (str(info["events"]), str(info["lost"]))
        assert info["events"] + info["lost"] == 1_000_000 and info["lost"] > 0, info


def link_falls_silent(work, puppet):
    with Relay(work, "--timeout", "1s", "--linger", "0") as relay:
        proxy = Proxy(relay)
        with launch(puppet, proxy.url) as recorder:
            recorder.ask("tick 100")
            relay.await_events(100)
            proxy.is_open.clear()
            recorder.ask("tick 100")
            relay.await_log("its sender has not come back")
            metadata = next(relay.output.rglob("metadata"))
            wait_until(lambda: "cut_off_time" in metadata.read_text())
            info = json.loads(run("tracectl", "info", "--json", relay.output).stdout)
            assert info["events"] == 100 and "cut_off_time" in info
            proxy.is_open.set()
            summary = recorder.finish()
        assert check_ticks(relay.output, 200, summary) == 0


def relay_never_comes_back(work, puppet):
    with Relay(work) as relay:
        with launch(puppet, Proxy(relay).url, "--relay-timeout", "3s") as recorder:
            recorder.ask("pid")
            relay.await_log("begun")
            relay.stop(signal.SIGKILL)
            recorder.ask("tick 100")
            errors = recorder.finish(status=1)
        assert "100 events were never acknowledged" in errors, errors
        assert SUMMARY.search(errors).groups() == ("0", "100")


start(
    [
        plain_and_compressed,
        cut_at_each_step,
        last_answer_is_lost,
        relay_is_killed_mid_write,
        past_the_budget,
        relay_has_lost_its_files,
        folder_is_removed,
        slow_link_on_loopback,
        link_falls_silent,
        relay_never_comes_back,
    ]
)
