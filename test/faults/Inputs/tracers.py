"""Weft and LTTng behind one face. Both take the same commands."""

import math
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from recording import Process, run, wait_until

HERE = Path(__file__).parent.absolute()


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(word) for task in tasks for word in task.read_text().split()]
    return children + [pid for child in children for pid in descendants(child)]


class Service:
    """A daemon, with the processes that it starts."""

    def __init__(self, words, is_ready, limits=()):
        self.log = Path(f"{words[0]}.log")
        with open(self.log, "a") as log:
            self.popen = subprocess.Popen([*limits, *words], stdout=log, stderr=log)
        # Under limits it may stay half started, which its first command then shows.
        patience = time.monotonic() + (10 if limits else math.inf)
        wait_until(lambda: not self.is_alive() or is_ready() or time.monotonic() > patience)
        assert self.is_alive() or limits, self.log.read_text()

    def is_alive(self):
        return self.popen.poll() is None

    def kill(self):
        if self.is_alive():
            for pid in [*descendants(self.popen.pid), self.popen.pid]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.popen.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def is_listening(port):
    lines = Path("/proc/net/tcp").read_text().splitlines()[1:]
    return any(line.split()[1].endswith(f":{port:04X}") and " 0A " in line for line in lines)


class Tracer:
    def build(self, folder):
        self.folder = folder / f"{self.name}-programs"
        self.folder.mkdir()
        self.victim, self.worker, self.library = (
            self.folder / name for name in ("victim", "worker", "libemit.so")
        )
        for output, sources in [
            (self.victim, [HERE / "victim.c"]),
            (self.worker, [HERE / "worker.c"]),
            (self.library, ["-shared", "-fPIC", "-Wl,-Bsymbolic", "-DIN_LIBRARY"]),
        ]:
            words = ["-O2", "-pthread", f"-I{HERE}", HERE / "emit.c", *sources, "-o", output]
            run(*self.compiler, *words, *self.libraries)

    def runtime(self):
        """The library that writes events."""
        lines = run("ldd", self.victim).stdout.splitlines()
        return next(line.split()[2] for line in lines if self.runtime_name in line)

    def control(self, *words, **options):
        return run(*self.client, *words, **options)

    def relay(self, output):
        return Service([self.relay_name, "-o", output], lambda: is_listening(5344))

    def start(self, name, *create, channel=()):
        self.control("create", name, *(create or ["-o", Path(name).absolute()]))
        buffers = channel or ["--subbuf-size", "256K", "--num-subbuf", "64"]
        timer = [] if "--snapshot" in create else ["--switch-timer", "50000"]
        self.control("enable-channel", "-u", "channel0", *buffers, *timer)
        self.control("enable-event", "-u", "-c", "channel0", "fault:*")
        self.control("start")

    def destroy(self, name):
        """None if it takes too long."""
        try:
            words = [*self.client, "destroy", name]
            return subprocess.run(words, capture_output=True, text=True, timeout=60)
        except subprocess.TimeoutExpired:
            return None

    def finish(self, name):
        """Returns whether the session ended in good time."""
        done = self.destroy(name)
        return done is not None and done.returncode == 0

    @contextmanager
    def steady_worker(self, ledger, pause_us, *prefix):
        with Process(*prefix, self.worker, ledger.path, "steady", pause_us) as worker:
            wait_until(lambda: ledger.finished[0] > 0)
            yield worker


def ends_unharmed(worker):
    try:
        output, _ = worker.popen.communicate(timeout=60)
    except subprocess.TimeoutExpired:
        return False
    return output == "unharmed\n"


class Weft(Tracer):
    name = "Weft"
    compiler = ["weft-cc", "-fplugin-arg-weft-functions=marked", "-fplugin-arg-weft-calls=none"]
    libraries = []
    runtime_name = "libweft.so"
    client = ["tracectl", "--no-sessiond"]
    relay_name = "weft-relayd"

    def daemon(self, limits=()):
        log = Path("weft-consumerd.log")
        before = log.read_text().count("is ready") if log.exists() else 0
        return Service(
            ["weft-consumerd"], lambda: log.read_text().count("is ready") > before, limits
        )


class Lttng(Tracer):
    name = "LTTng"
    compiler = ["clang", "-DWITH_LTTNG"]
    libraries = ["-llttng-ust", "-ldl"]
    runtime_name = "liblttng-ust.so"
    client = ["lttng", "--no-sessiond"]
    relay_name = "lttng-relayd"

    def daemon(self, limits=()):
        words = ["lttng-sessiond", "--no-kernel"]
        return Service(words, lambda: self.control("list", status=None).returncode == 0, limits)
