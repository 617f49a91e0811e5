"""Runs the fault campaign of docs/reliability.md, in namespaces of its own."""

import argparse
import os
import random
import resource
import shutil
import sys
import time
from pathlib import Path

import crowds
import dying_programs
import dying_tools
import shortages
import soak
from recording import run
from tally import Tally
from tracers import Lttng, Weft

SCENARIOS = {
    name: scenario
    for module in (dying_programs, dying_tools, shortages, crowds, soak)
    for name, scenario in module.SCENARIOS.items()
}
if "WEFT_SANITIZED" in os.environ:
    # A sanitizer needs descriptors and terabytes of its own, and keeps what is freed.
    del SCENARIOS["descriptors"], SCENARIOS["memory"], SCENARIOS["soak"]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/faults", description=__doc__)
    parser.add_argument("work", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--seed", type=int, default=1, help="for all that is chosen at random (1)")
    parser.add_argument("--quick", action="store_true", help="run a fiftieth of each")
    parser.add_argument("--lttng", action="store_true", help="run them on LTTng instead")
    arguments = parser.parse_intermixed_args()
    for name in set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario '{name}'")
    return arguments


def isolate(work):
    """No daemon here can meet a process, a socket or a port from outside."""
    if os.getpid() != 1:
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        unshare = ["unshare", *user, "--pid", "--net", "--fork", "--mount-proc", "--kill-child"]
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv])
    run("ip", "link", "set", "lo", "up")
    for private in ("/run", "/dev/shm"):
        run("mount", "-t", "tmpfs", "none", private)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ.update(WEFT_HOME=str(work / "home"), LTTNG_HOME=str(work))
    # LTTng waits this many seconds for each stopped program, and not 5.
    os.environ["LTTNG_APP_SOCKET_TIMEOUT"] = "1"


def main():
    arguments = parse_arguments()
    work = arguments.work.absolute()
    isolate(work)
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    tracer = Lttng() if arguments.lttng else Weft()
    tracer.build(work)

    def scale(count, peer, quick=None):
        count = peer if arguments.lttng else count
        return min(count, quick or max(3, count // 50)) if arguments.quick else count

    is_broken = False
    for name in arguments.scenarios or SCENARIOS:
        (work / name).mkdir()
        os.chdir(work / name)
        tally, start = Tally(), time.monotonic()
        SCENARIOS[name](tracer, tally, random.Random(f"{arguments.seed} {name}"), scale)
        result = tally if tally.done else "does not apply"
        print(f"{name} ({time.monotonic() - start:.0f} s): {result}", flush=True)
        for detail in tally.details[:10]:
            print(f"  {detail[:1000]}", flush=True)
        if tally.broken and not arguments.lttng:
            is_broken = True
        else:
            shutil.rmtree(work / name)
    return int(is_broken)


if __name__ == "__main__":
    sys.exit(main())
