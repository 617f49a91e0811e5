"""How fast a session of either tracer stores events, when the program waits for it."""

import re
import sys
import time
from pathlib import Path

from harness import Words, remove, run

BUFFERS = ["--subbuf-size=1M", "--num-subbuf=8", "--blocking-timeout=inf"]


def rate(client: list[str], program: Words, count: int, output: Path, *create: str | Path) -> float:
    """Events a second, from the program's start until the trace at `output` is whole."""
    run([*client, "create", "rate", *create])
    run([*client, "enable-channel", "-u", "c", *BUFFERS])
    run([*client, "enable-event", "-u", "-c", "c", "bench:numbers"])
    run([*client, "add-context", "-u", "-t", "vtid"])
    run([*client, "start"])
    start = time.perf_counter()
    run(["env", "LTTNG_UST_ALLOW_BLOCKING=1", *program, "numbers", count])
    run([*client, "stop"])
    seconds = time.perf_counter() - start
    status = run([*client, "status"]).stdout
    run([*client, "destroy"])
    remove(output)
    if re.findall(r"Discarded events: (\d+)", status) != ["0"]:
        sys.exit(f"bench: events were lost:\n{status}")
    return 1.1 * count / seconds  # With those that warm up.
