"""A daemon's memory and descriptors, while sessions, chunks, snapshots and programs come and go."""

import re
import shutil
import statistics
import time
from pathlib import Path

from ledger import Ledger
from recording import run
from tracers import descendants, ends_unharmed

SMALL = ["--subbuf-size", "16K", "--num-subbuf", "4"]
# What an allocator may add with no leak.
SLACK_KIB = 1024


def holdings(pids):
    """KiB that belong to no file, and descriptors."""
    status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
    kib = sum(map(int, re.findall(r"^Rss(?:Anon|Shmem):\s+(\d+)", status, re.M)))
    return kib, sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in pids)


def one_round(tracer, ledger, random):
    tracer.start("passing", channel=SMALL)
    run(tracer.worker, ledger.path, "processes", random.randrange(1, 4))
    rotation = tracer.control("rotate", "turning", status=None)
    # LTTng refuses while a rotation by size is under way.
    assert rotation.returncode == 0 or "Rotation already pending" in rotation.stderr, rotation
    tracer.control("snapshot", "record", "-s", "kept")
    if random.random() < 0.3:
        tracer.control(*random.choice([["clear", "passing"], ["stop", "passing"]]))
    assert tracer.finish("passing")
    # What is in `archives` is the user's to delete.
    for finished in ["passing", *Path("turning/archives").glob("*"), *Path("kept").glob("*")]:
        shutil.rmtree(finished)


def soak(tracer, tally, random, scale):
    seconds = scale(1800, peer=1800, quick=4)
    ledger = Ledger(".")
    with tracer.daemon() as daemon:
        tracer.start("turning", channel=SMALL)
        tracer.control("enable-rotation", "--size", "100K")
        tracer.start("kept", "--snapshot", "-o", Path("kept").absolute(), channel=SMALL)
        # A flight recorder keeps the last events of 4,096 processes that have ended.
        run(tracer.worker, ledger.path, "processes", scale(4200, peer=0))
        with tracer.steady_worker(ledger, 20_000) as worker:
            samples = []
            end = time.monotonic() + seconds
            while time.monotonic() < end or len(samples) < 8:
                one_round(tracer, ledger, random)
                time.sleep(seconds / 3600)
                tools = [daemon.popen.pid, *descendants(daemon.popen.pid)]
                samples.append((*holdings(tools), *holdings([worker.pid])))
            tally.forbid("programs harmed", not ends_unharmed(worker))
    tally.count("seconds", seconds)
    tally.count("rounds", len(samples))
    quarter = len(samples) // 4
    names = ["KiB of the daemon's", "descriptors of the daemon's"]
    names += [name.replace("daemon", "program") for name in names]
    for name, values in zip(names, zip(*samples)):
        early = statistics.median_low(values[quarter:][:quarter])
        late = statistics.median_low(values[-quarter:])
        tally.count(f"{name} at the end", late)
        tally.forbid(f"{name} added", (late - early) * (late > early + SLACK_KIB * ("KiB" in name)))


SCENARIOS = {"soak": soak}
