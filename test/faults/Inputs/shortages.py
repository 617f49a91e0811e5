"""Too little disk, memory or descriptors, and system calls that fail."""

import collections
import re
from contextlib import contextmanager
from pathlib import Path

from ledger import Audit, Ledger, traces_in
from recording import SUMMARY, run
from tracers import Weft

ERRORS = {"mmap": "ENOMEM", "mremap": "ENOMEM", "memfd_create": "EMFILE", "socket": "EMFILE"}


@contextmanager
def small_disk(size):
    Path("disk").mkdir(exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", f"size={size}", "none", "disk")
    try:
        yield Path("disk/trace").absolute()
    finally:
        run("umount", "--lazy", "disk")


def require_no_silence(tally, audit, has_message, may_be_mute, detail):
    tally.count("with a message", has_message)
    if may_be_mute:
        tally.count("with a process unseen", audit.unaccounted > 0 and not has_message)
    else:
        tally.forbid("silent losses", audit.unaccounted > 0 and not has_message, detail)


def record_under(tracer, tally, outer=(), inner=(), trace="trace", events=3000, may_be_mute=False):
    """Either nothing is amiss, or the recorder says what is."""
    ledger = Ledger(".")
    run("rm", "-rf", trace)
    worker = [tracer.worker, ledger.path, "burst", events]
    done = run(*outer, "tracectl", "record", "-o", trace, "--", *inner, *worker, status=None)
    tally.count("runs")
    detail = (outer, inner, done.returncode, done.stdout, done.stderr)
    has_message = any(not SUMMARY.match(line) for line in done.stderr.splitlines())
    is_refusal = ledger.finished[0] == 0 and done.returncode in (1, 126, 127) and has_message
    tally.count("refused at the start", is_refusal)
    if is_refusal:
        return
    tally.forbid("programs harmed", done.stdout != "unharmed\n", detail)
    tally.forbid("recorders crashed", done.returncode not in (0, 1), detail)
    audit = Audit(trace, ledger)
    tally.require_sound(audit, detail)
    require_no_silence(tally, audit, has_message, may_be_mute, detail)


def session_under(tracer, tally, outer=(), inner=(), may_be_mute=False):
    """The same for a session, whose daemon is under `outer`."""
    ledger = Ledger(".")
    run("rm", "-rf", "trace", *Path().glob("*.log"))
    tally.count("sessions")
    with tracer.daemon(outer) as daemon:
        try:
            tracer.start("trace", channel=["--subbuf-size", "64K", "--num-subbuf", "8"])
        except AssertionError as refusal:
            assert outer, refusal
            tally.count("refused at the start")
            tally.forbid("daemons crashed", (daemon.popen.poll() or 0) < 0, outer)
            return
        worker = [tracer.worker, ledger.path, "burst", 3000]
        done = run("timeout", "--signal=KILL", 30, *inner, *worker, status=None)
        destroyed = tracer.destroy("trace")
        said = (destroyed.stderr if destroyed else "") + done.stderr
        said += re.sub(r".*is ready.*\n", "", daemon.log.read_text())
        detail = (outer, inner, done.returncode, done.stdout, said)
        tally.forbid("programs harmed", done.stdout != "unharmed\n", detail)
        tally.forbid("daemons dead", not daemon.is_alive(), detail)
        tally.forbid("daemons hung", destroyed is None, detail)
    audit = Audit("trace", ledger)
    # With nothing recorded, there may be no trace.
    if traces_in("trace"):
        tally.require_sound(audit, detail)
    require_no_silence(tally, audit, said != "", may_be_mute, detail)


def spread(random, count, low, high):
    return [round(low * (high / low) ** random.random()) for _ in range(count)]


def full_disk(tracer, tally, random, scale):
    for size in spread(random, scale(30, peer=10), 64 << 10, 3 << 20):
        with small_disk(size) as trace, tracer.daemon() as daemon:
            ledger = Ledger(".")
            tracer.start("full", "-o", trace)
            done = run(tracer.worker, ledger.path, "burst", 40_000, status=None)
            tally.count("runs")
            tally.forbid("programs harmed", done.stdout != "unharmed\n", size)
            tally.forbid("failures to destroy", not tracer.finish("full"), size)
            tally.forbid("daemons dead", not daemon.is_alive(), size)
            audit = Audit(trace, ledger)
            tally.require_sound(audit, size)
            tally.forbid("traces with uncounted losses", audit.unaccounted > 0, size)
        if isinstance(tracer, Weft):
            with small_disk(size) as trace:
                record_under(tracer, tally, trace=trace, events=40_000)


def limited(option, low, high):
    """The limit falls on the daemon, or the recorder with its command; then on the program."""

    def scenario(tracer, tally, random, scale):
        for limit in spread(random, scale(60, peer=15), low, high):
            prlimit = ["prlimit", f"--{option}={limit}"]
            idle = [*prlimit, "env", "WEFT_DISABLE=1", tracer.worker, Ledger(".").path, "burst", 1]
            can_run = run(*idle, status=None).returncode == 0
            for run_under in [session_under, record_under][: 1 + isinstance(tracer, Weft)]:
                run_under(tracer, tally, outer=prlimit)
                if can_run:
                    run_under(tracer, tally, inner=prlimit)

    return scenario


def calls_of_runtime(tracer):
    """The runtime's system calls, each with its number among its process's of that name. strace
    fails that number in every process, so those that are another's call in one are left out."""
    run("rm", "-rf", "trace")
    strace = ["strace", "-ff", "-k", "-o", "calls"]
    worker = [tracer.worker, Ledger(".").path, "burst", 3000]
    run("tracectl", "record", "-o", "trace", "--", *strace, *worker)
    ours, others = set(), set()
    for log in Path().glob("calls.*"):
        counts = collections.Counter()
        for name, caller in re.findall(r"^(\w+)\(.*\n > (.*)", log.read_text(), re.M):
            counts[name] += 1
            (ours if tracer.runtime_name in caller else others).add((name, counts[name]))
    return sorted(ours - others)


def failing_calls(tracer, tally, random, scale):
    if not isinstance(tracer, Weft):
        return
    calls = calls_of_runtime(tracer)
    assert len(calls) > 20, calls
    for name, number in random.sample(calls, scale(len(calls), peer=0)):
        fail = f"inject={name}:error={ERRORS.get(name, 'EPERM')}:when={number}"
        strace = ["strace", "-f", "-o", "/dev/null", "-e", f"trace={name}", "-e", fail]
        record_under(tracer, tally, inner=strace, may_be_mute=True)


SCENARIOS = {
    "full-disk": full_disk,
    "file-size": limited("fsize", 1 << 10, 100 << 20),
    "descriptors": limited("nofile", 4, 40),
    "memory": limited("as", 10 << 20, 500 << 20),
    "failing-calls": failing_calls,
}
