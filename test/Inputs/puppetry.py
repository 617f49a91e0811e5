"""Records puppet.c, as a command or as a running process."""

import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

from recording import Process, Trace, run, wait_until

INPUTS = Path(__file__).parent
TICK = "app:tick:entry"
EVENTS = ["-e", TICK, "-e", "greet:entry", "-e", "puppet:*"]


def build(folder):
    """Builds the puppet in a new `folder`, and returns it."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    run("weft-cc", "-O2", INPUTS / "puppet.c", "-o", folder / "puppet")
    return folder / "puppet"


def build_library(path, name, *flags):
    source = INPUTS / "work_library.c"
    run("weft-cc", "-O2", "-shared", "-fPIC", f"-DNAME={name}", source, "-o", path, *flags)
    return path


def launch(puppet, folder, *options, prefix=(), **popen):
    """The recorder, whose input and output are the puppet's."""
    return Process(
        "tracectl", "record", "-o", folder, *EVENTS, *options, "--", *prefix, puppet, **popen
    )


@contextmanager
def running(*words):
    with Process(*words) as process:
        process.ask("pid")  # It has started.
        yield process


class Attached(Process):
    """A recorder that is attached to a running puppet."""

    def __init__(self, target, folder, *options, tracectl=("tracectl",)):
        super().__init__(*tracectl, "record", "-o", folder, "-p", target.pid, *EVENTS, *options)
        self.folder = folder

        # Flags are set one by one, and all of them before the first event is stored.
        def is_recording():
            assert self.popen.poll() is None, self.popen.stderr.read()
            target.ask("recorded")
            return (folder / "metadata").exists() and "asked" in (folder / "metadata").read_text()

        wait_until(is_recording)

    def stop(self):
        self.errors = self.finish(signal.SIGINT)
        return Trace(self.folder, self.errors)
