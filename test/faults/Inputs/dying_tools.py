"""The recorder, the daemon or the relay is killed while it stores events."""

import json
import re
import signal
import struct
import time
from pathlib import Path

from ledger import Audit, Ledger, traces_in
from recording import run, wait_until
from tracers import Weft, ends_unharmed

PACKET_HEAD = 120
CHANGES = ["write", "pwrite64", "pwritev", "ftruncate", "fsync", "rename", "unlink"]


def events_in_whole_packets(trace):
    """Counted from docs/formats/trace.md, with none of Weft's code."""
    events = 0
    for stream in trace.glob("*_*"):
        data, offset = stream.read_bytes(), 0
        while offset + PACKET_HEAD <= len(data):
            (count,) = struct.unpack_from("<I", data, offset + 52)
            offset += max(PACKET_HEAD, struct.unpack_from("<Q", data, offset + 88)[0] // 8)
            events += count if offset <= len(data) else 0
    return events


def interrupt_repair(trace, tally, random):
    call = random.choice(CHANGES)
    kill = f"inject={call}:signal=KILL:when={random.choice([1, 1, 2, 3])}"
    strace = ["strace", "-o", "/dev/null", "-e", f"trace={call}", "-e", kill]
    strace += ["-E", "LSAN_OPTIONS=detect_leaks=0"]  # LeakSanitizer cannot work under it.
    done = run(*strace, "tracectl", "repair", trace, status=None)
    tally.count("repairs interrupted", done.returncode != 0)


def inspect(tracer, tally, random, ledger, worker, folder):
    tally.count("kills")
    tally.forbid("programs harmed", not ends_unharmed(worker))
    if not isinstance(tracer, Weft):
        audit = Audit(folder, ledger)
        tally.require_sound(audit)
        tally.forbid("traces that do not say that they were cut", audit.unaccounted > 0)
        return
    (trace,) = traces_in(folder)
    stored = events_in_whole_packets(trace)
    for _ in range(2):
        interrupt_repair(trace, tally, random)
    run("tracectl", "repair", folder)
    audit = Audit(trace, ledger)
    tally.count("events kept", audit.read)
    tally.require_sound(audit)
    tally.forbid("events of whole packets missing", stored - audit.read)

    info = json.loads(run("tracectl", "info", "--json", trace).stdout)
    tally.forbid("traces that do not say that they were cut", "cut_off_time" not in info)
    start = int(re.search(r'"start_time":(\d+)', (trace / "metadata").read_text())[1])
    # The trace's clock is fitted to the kernel's, to within microseconds.
    missed_at = ledger.times[audit.first_missing[0]] + 100_000 - start
    tally.forbid("cuts marked too late", missed_at < info.get("cut_off_time", 0), (missed_at, info))


def await_moment(tracer, folder, random):
    least = int(isinstance(tracer, Weft))  # LTTng's stays empty for now.
    wait_until(lambda: any(one.stat().st_size >= least for one in Path(folder).rglob("metadata")))
    time.sleep(random.uniform(0, 0.12))


def fresh_ledger():
    run("rm", "-rf", "trace")
    return Ledger(".")


def recorder_killed(tracer, tally, random, scale):
    for _ in range(scale(200, peer=0)):
        ledger = fresh_ledger()
        with tracer.steady_worker(ledger, 100, "tracectl", "record", "-o", "trace") as recorder:
            await_moment(tracer, "trace", random)
            recorder.signal(signal.SIGKILL)
            inspect(tracer, tally, random, ledger, recorder, "trace")


def daemon_killed(tracer, tally, random, scale):
    for _ in range(scale(200, peer=20)):
        ledger = fresh_ledger()
        with tracer.daemon() as daemon:
            tracer.start("trace")
            with tracer.steady_worker(ledger, 100) as worker:
                await_moment(tracer, "trace", random)
                daemon.kill()
                inspect(tracer, tally, random, ledger, worker, "trace")


def relay_killed(tracer, tally, random, scale):
    for _ in range(scale(200, peer=20)):
        ledger = fresh_ledger()
        with tracer.relay(Path("trace").absolute()) as relay, tracer.daemon():
            tracer.start("sent", "--set-url", "net://127.0.0.1")
            with tracer.steady_worker(ledger, 100) as worker:
                await_moment(tracer, "trace", random)
                relay.kill()
                inspect(tracer, tally, random, ledger, worker, "trace")


SCENARIOS = {
    "recorder-killed": recorder_killed,
    "daemon-killed": daemon_killed,
    "relay-killed": relay_killed,
}
