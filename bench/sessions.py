"""Sessions: an event's cost, the rate to disk beside LTTng's, and the idle daemon."""

import json
import re
import subprocess
import time
from pathlib import Path

import events
from consumerd import Consumerd
from harness import BIN, ROOT, TRACECTL, Bench, Words, remove, run
from lttng import Lttng
from session_rate import rate

IDLE_PROCESSES = 200
IDLE_SECONDS = 10


def cost_of_an_event(bench: Bench, weft: Consumerd, program: Path) -> None:
    loop: Words = [program, "numbers", 20_000_000]
    record: Words = [TRACECTL, "record", "-o", bench.work / "events.trace", "--overwrite"]
    recorded: Words = ["env", "WEFT_HOME=/", *record, "--buffer-size", "4M", "-e", "bench:*", *loop]
    with weft.daemon() as client:
        run([*client, "create", "cost", "--snapshot", "--no-output"])
        run([*client, "enable-channel", "-u", "c", "--subbuf-size=128K", "--num-subbuf=16"])
        run([*client, "enable-event", "-u", "bench:numbers"])
        run([*client, "start"])
        ns = bench.interleave(
            {
                "record": lambda: events.nanoseconds(recorded),
                "session": lambda: events.nanoseconds(weft.command(loop)),
            },
            2 * bench.rounds + 1,
        )
    bench.show("an event under record", f"{ns['record']:.1f} ns")
    bench.show("an event in a session", f"{ns['session']:.1f} ns")
    bench.require_growth("  beyond that under record", ns["session"], ns["record"], 5)


def sustained(bench: Bench, weft: Consumerd, ours: Path, theirs: Path) -> None:
    lttng = Lttng(bench.work / "lttng")
    folder = bench.work / "lttng" / "rate"
    with weft.daemon() as client, lttng.daemon() as peer:
        rates = bench.interleave(
            {
                "weft": lambda: rate(
                    client, weft.command([ours]), 80_000_000, folder, "-o", folder
                ),
                "lttng": lambda: rate(
                    peer, lttng.command([theirs]), 15_000_000, folder, "-o", folder
                ),
            }
        )
    bench.show("to disk, nothing lost, 8 MiB a CPU: LTTng", f"{rates['lttng'] / 1e6:.1f} M/s")
    bench.show("to disk, nothing lost, 8 MiB a CPU: Weft", f"{rates['weft'] / 1e6:.1f} M/s")
    ratio = rates["weft"] / rates["lttng"]
    bench.require("  times LTTng's", f"{ratio:.1f}", "at least 5", ratio >= 5)


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def idle(bench: Bench, weft: Consumerd) -> None:
    program = bench.work / "puppet"
    run([BIN / "weft-cc", "-O2", ROOT / "test" / "Inputs" / "puppet.c", "-o", program])
    with weft.daemon() as client:
        run([*client, "create", "idle", "-o", bench.work / "idle"])
        run([*client, "enable-event", "-u", "-a"])
        run([*client, "start"])
        programs = [
            subprocess.Popen(weft.command([program]), stdin=subprocess.PIPE)
            for _ in range(IDLE_PROCESSES)
        ]
        while True:
            channel = json.loads(run([*client, "status", "--json"]).stdout)["channels"][0]
            if channel["processes"] >= IDLE_PROCESSES:
                break
        time.sleep(1)
        before = cpu_seconds(weft.pid)
        time.sleep(IDLE_SECONDS)
        share = 100 * (cpu_seconds(weft.pid) - before) / IDLE_SECONDS
        status = Path(f"/proc/{weft.pid}/status").read_text()
        for traced in programs:
            traced.communicate()
    remove(bench.work / "idle")
    memory = sum(map(int, re.findall(r"(?:RssAnon|RssFile|VmPTE):\s+(\d+)", status))) * 1024 / 1e6
    what = f"the daemon with {IDLE_PROCESSES} idle processes"
    bench.require(f"{what}: of a core", f"{share:.2f}%", "under 1%", share < 1)
    bench.require(f"{what}: beyond the rings", f"{memory:.0f} MB", "under 100 MB", memory < 100)


def measure(bench: Bench) -> None:
    ours, theirs = events.build(bench)
    weft = Consumerd(bench.work / "weft-home")
    cost_of_an_event(bench, weft, ours)
    sustained(bench, weft, ours, theirs)
    idle(bench, weft)
