"""Viewers see exactly what the files hold."""

import contextlib
import json
import re
import signal
import struct
import subprocess

from puppetry import TICK, build_library, launch
from recording import DISCARDED, Process, Trace, run, wait_until
from relaying import HOST, Proxy, Relay, connect, frame, open_session, open_trace, start, step, text
from relaying import viewer_request

MS = 1_000_000
BABELTRACE = ["babeltrace2", "--clock-cycles", "--no-delta"]


class Viewer:
    def __init__(self, path, *words):
        self.path, self.errors = path, path.with_suffix(".errors")
        with open(path, "w") as out, open(self.errors, "w") as errors:
            self.popen = subprocess.Popen(["stdbuf", "-oL", *words], stdout=out, stderr=errors)

    def await_lines(self, count):
        def has_them():
            ended = self.popen.poll() is not None
            enough = self.path.read_bytes().count(b"\n") >= count
            assert enough or not ended, self.errors.read_text()
            return enough

        wait_until(has_them)

    def finish(self):
        assert self.popen.wait(timeout=120) == 0, self.errors.read_text()
        return self.path.read_text().splitlines()


@contextlib.contextmanager
def viewers(work, relay, session):
    """babeltrace2 and tracectl on the URL, and tracectl on the folder."""
    url, folder = relay.live_url(session), relay.folder(session)
    wait_until(
        lambda: f"/{session} "
        in run("babeltrace2", "-i", "lttng-live", url.split("/host")[0]).stdout
    )
    follow = ["tracectl", "print", "--json", "--follow"]
    started = [
        Viewer(work / "theirs", *BABELTRACE, url, "--params=session-not-found-action=end"),
        Viewer(work / "ours", *follow, url),
        Viewer(work / "folder", *follow, folder),
    ]
    try:
        relay.await_log(f"(?s)({session}: viewed.*){{2}}")
        yield started
    finally:
        for viewer in started:
            viewer.popen.kill()
            viewer.popen.wait()


def check_against_files(started, folder):
    theirs, *ours = started
    trace = Trace(folder)
    assert sorted(theirs.finish()) == sorted(run(*BABELTRACE, folder).stdout.splitlines())
    warnings = theirs.errors.read_text().splitlines()
    assert sum(int(DISCARDED.match(line)[1]) for line in warnings) == trace.lost, warnings
    for viewer in ours:
        events = [json.loads(line) for line in viewer.finish()]
        assert [event["time"] for event in events] == [event["time"] for event in trace.events]
        assert sorted(map(str, events)) == sorted(map(str, trace.events))
        lost = re.findall(r"(\d+) events? lost", viewer.errors.read_text())
        assert sum(map(int, lost)) == trace.lost
    return trace


def from_start_to_end(work, puppet):
    """Each event is shown before the next is made, though the other streams are idle."""
    library = build_library(work / "late.so", "late")
    with Relay(work) as relay:
        with launch(puppet, f"{relay.url}/s", "--live", "100ms", "-e", "work:entry") as recorder:
            recorder.ask("pid")
            with viewers(work, relay, "s") as started:
                count = 0
                for orders, events in (
                    ("tick 1", 1),
                    ("tick 5\nfork 5\ntick 5\nfork 5", 20),
                    ("greet you", 1),
                    (f"load {library}", 1),
                    ("tick 20000\nfork 100\ngreet again", 20_101),
                ):
                    recorder.send(orders)
                    count += events
                    for viewer in started:
                        viewer.await_lines(count)
                recorder.send("tick 3")
                recorder.finish()
                assert len(check_against_files(started, relay.folder("s")).events) == count + 3


def many_classes_and_processes(work, puppet):
    """Classes with sequences keep appearing, in processes that overlap."""
    names = [f"f{number}" for number in range(60)]
    lines = ["#include <unistd.h>", "#include <weft/trace.h>"]
    lines += [f"WEFT_FUNCTION void {name}(const char* s) {{}}" for name in names]
    calls = "".join(f'{name}("a"); usleep(5000); {name}("b");' for name in names)
    lines += [f"int main() {{ for (int i = 0; i < 5; ++i) fork(); {calls} }}"]
    run("weft-cc", "-O1", "-xc", "-", "-o", work / "many", input="\n".join(lines))
    with Relay(work) as relay:
        words = ["-o", f"{relay.url}/s", "--live", "sh", "-c", f"read go; {work}/many"]
        with Process("tracectl", "record", *words) as recorder:
            with viewers(work, relay, "s") as started:
                recorder.finish()
                assert check_against_files(started, relay.folder("s")).counts["app:f59:entry"] == 64


def through_cuts_and_losses(work, puppet):
    with Relay(work) as relay:
        is_cut = []
        proxy = Proxy(relay, lambda *_: 0 if is_cut else None)
        with launch(puppet, f"{proxy.url}/s", "--live", "--resend-budget", "1M") as recorder:
            recorder.ask("tick 100")
            relay.await_events(100)
            with viewers(work, relay, "s") as started:
                started[0].await_lines(100)
                is_cut.append(True)
                recorder.ask("tick 100000")
                while "resend budget" not in recorder.popen.stderr.readline():
                    pass
                is_cut.clear()
                wait_until(lambda: "discarded" in started[0].errors.read_text())
                recorder.ask("tick 100")
                recorder.finish()
                assert check_against_files(started, relay.folder("s")).lost > 0


def slow_viewers_delay_nobody(work, puppet):
    with Relay(work) as relay, launch(puppet, f"{relay.url}/s", "--live") as recorder:
        recorder.ask("pid")
        with viewers(work, relay, "s") as started, connect(relay, "live") as deaf:
            deaf.sendall(struct.pack(">QIIQIII", 20, 1, 0, 0, 2, 4, 1))
            deaf.sendall(struct.pack(">QII", 0, 2, 0) * 2000)
            started[0].popen.send_signal(signal.SIGSTOP)
            recorder.ask("tick 30000")
            started[1].await_lines(30_000)
            recorder.finish()
            started[0].popen.send_signal(signal.SIGCONT)
            check_against_files(started, relay.folder("s"))


def packet(*times):
    """Of events without fields, at these milliseconds."""
    events = b"".join(struct.pack("<HIII", 0, time * MS, 7, 0) for time in times)
    head = struct.pack("<12xQQII", times[0] * MS, times[-1] * MS, len(times), len(events))
    return step(15, head + events)


@contextlib.contextmanager
def scripted_session(work, *times):
    """It has sent a packet, and says that it has sent all up to 100 ms. Yields its data connection
    and its viewers."""
    with Relay(work, "--timeout=10m") as relay:
        control, data = open_session(relay, host=HOST, live=1000)
        data.sendall(
            open_trace()
            + step(10, text('{"note":"class","provider":"a","subject":"b"}'))
            + step(11, text('{"note":"process","pid":7}'))
            + packet(*times)
            + step(17, struct.pack("<Q", 100 * MS))
        )
        with control, data, viewers(work, relay, "s") as started:
            for viewer in started:
                viewer.await_lines(sum(time < 100 for time in times))
            yield data, started


def times_shown(data, started):
    """Ends a scripted session, and returns the times that each viewer showed."""
    data.sendall(frame(23, struct.pack("<Q", 300 * MS)))
    theirs = [int(line[1:21]) for line in started[0].finish()]
    return [theirs, *([json.loads(line)["time"] for line in v.finish()] for v in started[1:])]


def an_event_comes_late(work, puppet):
    with scripted_session(work, 10, 50) as (data, started):
        data.sendall(packet(20, 30, 200))
        theirs, ours, folder = times_shown(data, started)
    for times in (theirs, ours):
        assert times[:2] == [10 * MS, 50 * MS] and times[4:] == [200 * MS], times
        assert 50 * MS <= times[2] == times[3] <= 100 * MS, times
    assert folder == [time * MS for time in (10, 50, 20, 30, 200)], folder


def the_end_comes_within_a_packet(work, puppet):
    """The viewers have fetched the last packet, and are waiting in the middle of it."""
    times = (10, 50, 200, 210, 220)
    with scripted_session(work, *times) as (data, started):
        assert times_shown(data, started) == 3 * [[time * MS for time in times]]


def a_viewer_that_states_no_sizes(work, puppet):
    with Relay(work) as relay, connect(relay, "live") as viewer:
        viewer.sendall(viewer_request(1, struct.pack(">QIII", 0, 2, 15, 1)) + viewer_request(8))
        viewer.sendall(viewer_request(3, struct.pack(">QQI", 99, 0, 2)))
        answers = struct.unpack(">8x6I", viewer.makefile("rb").read(32))
        assert answers == (2, 4, 1, 1, 3, 0), answers  # Version 2.4; created; no such session.


def sender_dies(work, puppet):
    with Relay(work, "--linger", "0") as relay:
        with launch(puppet, f"{relay.url}/s", "--live") as recorder:
            recorder.ask("tick 10")
            with viewers(work, relay, "s") as started:
                for viewer in started:
                    viewer.await_lines(10)
                recorder.signal(signal.SIGKILL)
                assert [len(viewer.finish()) for viewer in started] == [10] * 3
                assert all("was cut off" in viewer.errors.read_text() for viewer in started[1:])


def mistakes_and_selectors(work, puppet):
    with Relay(work) as relay, launch(puppet, f"{relay.url}/s", "--live") as recorder:
        recorder.ask("tick 10")
        relay.await_events(10)
        errors = run("tracectl", "print", relay.live_url("t"), status=1).stderr
        assert re.search("no live session /host/.*/t; it has /host/.*/s", errors), errors
        words = f"tracectl print -e {TICK} -f 'n > 6' {relay.live_url('s')} | head -n 1"
        assert run("sh", "-c", words).stdout.endswith("n=7\n")
        recorder.finish()

    with launch(puppet, work / "local") as recorder:
        recorder.ask("tick 10")
        viewer = Viewer(work / "out", "tracectl", "print", "--follow", work / "local")
        viewer.await_lines(10)
        recorder.ask("fork 10")
        recorder.finish()
        assert viewer.finish() == run("tracectl", "print", work / "local").stdout.splitlines()


if __name__ == "__main__":
    start(
        [
            from_start_to_end,
            many_classes_and_processes,
            through_cuts_and_losses,
            slow_viewers_delay_nobody,
            an_event_comes_late,
            the_end_comes_within_a_packet,
            a_viewer_that_states_no_sizes,
            sender_dies,
            mistakes_and_selectors,
        ]
    )
