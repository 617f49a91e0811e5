"""The runtime makes only the published system calls, and survives each of them failing."""

import os
import re
import shutil
import sys
from pathlib import Path

from recording import Trace, run

ORDERS = "tick 30000\ngreet Ada\nfork 2\nclose\nload ./a.so\nreopen\ntick 1\n"
RECORD = ["tracectl", "record", "-e", "tick:entry", "-e", "greet", "--buffer-size", "32K"]
inputs = Path(os.environ["PYTHONPATH"])
run("weft-cc", "-O2", "-shared", "-fPIC", inputs / "work_library.c", "-o", "a.so")


def calls_of_runtime(*prefix):
    run(*prefix, "strace", "-f", "-k", "-o", "calls", "./puppet", input=ORDERS)
    found = re.findall(
        r"^\d+ +(?:<\.\.\. )?(\w+)[( ].*\n > \S*libweft", Path("calls").read_text(), re.M
    )
    return set(found)


assert calls_of_runtime("env", "WEFT_DISABLE=1") == set()
made = calls_of_runtime(*RECORD) | calls_of_runtime()
section = Path(sys.argv[1]).read_text().split("## System calls")[1].split("\n## ")[0]
published = set(re.findall(r"`(\w+)`", section))
assert len(made) > 15 and made <= published, made - published

# The dynamic loader and the puppet need these themselves.
for call in sorted(made - {"mmap", "read", "close"}):
    for when in ("1+", "2+"):
        shutil.rmtree("weft.trace", ignore_errors=True)
        fault = f"inject={call}:error=ENOMEM:when={when}"
        done = run(
            *RECORD, "strace", "-f", "-o", "/dev/null", "-e", fault, "./puppet", input=ORDERS
        )
        assert done.stdout.split()[-1] == "30001", (fault, done.stdout)
        run("tracectl", "info")
assert Trace("weft.trace").events
