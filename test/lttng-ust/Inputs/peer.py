"""Records with LTTng, through a session daemon of the test's own, and compares with Weft."""

import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, **options)
    if done.returncode != 0:
        sys.exit(f"{words} failed:\n{(done.stdout + done.stderr).decode(errors='replace')}")
    return done.stdout.decode(errors="replace")


@contextmanager
def open_folder():
    """One that LTTng's user can reach, wherever the tests are."""
    with tempfile.TemporaryDirectory(prefix="weft-lttng-", dir="/tmp") as name:
        os.chmod(name, 0o777)
        yield Path(name)


class Lttng:
    def __init__(self, home):
        # Root would get the machine's own daemon.
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        self.prefix = user if os.geteuid() == 0 else []
        self.prefix += ["env", f"LTTNG_HOME={home}", "LTTNG_UST_ALLOW_BLOCKING=1"]
        self.prefix += ["LTTNG_UST_REGISTER_TIMEOUT=-1"]
        self.client = [*self.prefix, "lttng", "--no-sessiond"]

    @contextmanager
    def daemon(self):
        process = subprocess.Popen([*self.prefix, "lttng-sessiond", "--no-kernel"])
        try:
            while subprocess.run([*self.client, "list"], capture_output=True).returncode != 0:
                if process.poll() is not None:
                    sys.exit("lttng-sessiond did not start")
                time.sleep(0.05)
            yield self
        finally:
            process.terminate()
            process.wait()

    @contextmanager
    def session(self, trace, *filter_words):
        """Takes all events but LTTng's own, and loses none."""
        run(*self.client, "create", "test", "-o", trace)
        run(*self.client, "enable-channel", "-u", "--blocking-timeout=inf", "whole")
        others = "--exclude=lttng_ust_statedump:*,lttng_ust_lib:*"
        run(*self.client, "enable-event", "-u", "-c", "whole", "*", others, *filter_words)
        run(*self.client, "start")
        yield
        run(*self.client, "destroy")


def payloads(trace):
    """Each event's level, name and fields, as babeltrace2 prints them. Contexts are left out."""
    text = run("babeltrace2", "--no-delta", "--fields=loglevel", trace)
    lines = []
    for line in text.splitlines():
        match = re.fullmatch(r"\[[^]]*\] (.*?): \{ [^}]*cpu_id[^}]*\}(, \{ vtid[^}]*\})?(.*)", line)
        lines.append(match[1] + match[3])
    return lines


def require_same(what, theirs, ours):
    if not theirs or theirs != ours:
        shown = difflib.unified_diff(theirs[:200], ours[:200], "LTTng", "Weft", lineterm="")
        sys.exit(f"{what}: {len(theirs)} and {len(ours)} events\n" + "\n".join(shown))
    print(f"{what}: {len(ours)} events are the same")


def compare(lttng, work, what, theirs, ours, *filter_words):
    """Runs one program's two builds, each under its tracer."""
    shutil.rmtree(work / "lttng.trace", ignore_errors=True)
    with lttng.session(work / "lttng.trace", *filter_words):
        run(*lttng.prefix, theirs, cwd=work)
    others = ["-x", "app:*", "-x", "call:*"]
    run("tracectl", "record", "-o", work / "weft.trace", *others, *filter_words, "--", ours)
    require_same(what, payloads(work / "lttng.trace"), payloads(work / "weft.trace"))
