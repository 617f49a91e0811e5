"""A daemon of the test's own, and programs for it to trace."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from recording import Process, run, wait_until

INPUTS = Path(__file__).parent


def isolate():
    """Moves the test into a pid namespace, where a daemon finds none but the test's processes."""
    user = [] if os.geteuid() == 0 else ["--map-current-user"]
    unshare = ["unshare", *user, "--pid", "--fork", "--mount-proc", "--kill-child"]
    if os.getpid() != 1 and run(*unshare, "true", status=None).returncode == 0:
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv])


def enter(folder):
    """Starts the test anew in `folder`, with a WEFT_HOME there."""
    isolate()
    folder = Path(folder).absolute()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.chdir(folder)
    os.environ["WEFT_HOME"] = str(folder / "home")
    return folder


def build(name, *flags):
    run("weft-cc", "-O2", "-pthread", INPUTS / f"{name}.c", "-o", name, *flags)
    return Path(name).absolute()


def ctl(*words, **options):
    return run("tracectl", *words, **options)


def refused(*words, status=1, **options):
    return ctl(*words, status=status, **options).stderr


def ask(*words):
    return [json.loads(line) for line in ctl(*words, "--json").stdout.splitlines()]


def start_session(name, events, *create, channel=()):
    """A session that writes to the folder `name`, and is the current one."""
    ctl("create", name, "-o", name, *create)
    if channel:
        ctl("enable-channel", "-u", "channel0", *channel)
    ctl("enable-event", "-u", events)
    ctl("start")


def process_count(session):
    return ask("list", session)[0]["channels"][0]["processes"]


class Daemon(Process):
    """weft-consumerd in the foreground. It must stop cleanly, unless the test has killed it."""

    def __init__(self, *options, prefix=(), **popen):
        self.log = Path(f"daemon-{time.monotonic_ns()}.log")
        shell = ["sh", "-c", 'exec "$@" 2> "$0"', self.log]
        super().__init__(*shell, *prefix, "weft-consumerd", *options, **popen)

        def is_ready():
            text = self.log.read_text() if self.log.exists() else ""
            assert self.popen.poll() is None, text
            return "is ready" in text

        wait_until(is_ready)

    def __exit__(self, kind, *rest):
        if kind is None and self.popen.poll() is None:
            self.finish(signal.SIGTERM)
        elif kind is not None:
            print(self.log.read_text()[-3000:], file=sys.stderr)
        super().__exit__()

    def kill(self):
        self.finish(signal.SIGKILL, status=-signal.SIGKILL)


class Watcher(Process):
    def __init__(self, *options):
        super().__init__("tracectl", "watch", "--duration", "4m", *options)
        assert "watching" in self.popen.stderr.readline()

    def next(self):
        return json.loads(self.popen.stdout.readline())


def counted(folder):
    """The events and losses of a trace that is too large to look at."""
    info = ask("info", folder)[0]
    return info["events"], info["lost"]


def printed(folder):
    with subprocess.Popen(
        ["tracectl", "print", "--json", folder], stdout=subprocess.PIPE
    ) as reader:
        yield from map(json.loads, reader.stdout)
    assert reader.returncode == 0
