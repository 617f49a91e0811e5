"""Runs the suites that bench/run is asked for. docs/performance.md has the latest figures."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Callable

import attach
import cpus
import duktape
import events
import filters
import fleet
import json_library
import lttng_source
import projects
import readers
import sessions
import relay
import startup
import stm
from harness import Bench

SUITES: dict[str, Callable[[Bench], None]] = {
    "events": events.measure,
    "filters": filters.measure,
    "startup": startup.measure,
    "duktape": duktape.measure,
    "readers": readers.measure,
    "json": json_library.measure,
    "sessions": sessions.measure,
    "relay": relay.measure,
    "fleet": fleet.measure,
    "lttng-source": lttng_source.measure,
    "projects": projects.measure,
    "cpus": cpus.measure,
    "attach": attach.measure,
    "stm": stm.measure,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (all)")
    parser.add_argument("--rounds", type=int, default=5, help="for each median (5)")
    parser.add_argument("--work", type=Path, help="a folder to work in, whose builds are kept")
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite '{name}'")

    with tempfile.TemporaryDirectory(prefix="weft-bench-") as temporary:
        bench = Bench(arguments.work or Path(temporary), max(1, arguments.rounds))
        bench.work.mkdir(exist_ok=True)
        bench.work.chmod(0o755)  # LTTng runs as another user.
        for name in arguments.suites or SUITES:
            print(name, flush=True)
            SUITES[name](bench)
    print(f"{len(bench.missed)} targets missed")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
