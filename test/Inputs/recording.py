"""Runs programs and recorders for the tests, and reads their traces with two readers."""

import collections
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

LINE = re.compile(r"\[(\d+)\] \S+ \S+ (.*?): \{ vpid = (\d+),.*?\}, \{ vtid = (-?\d+),")
DISCARDED = re.compile(r"WARNING: Tracer discarded (\d+) events? between ")
SUMMARY = re.compile(r"weft: (\d+) events, (\d+) lost, ")
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def run(*words, status=0, **options):
    done = subprocess.run(
        [str(word) for word in words], capture_output=True, text=True, timeout=300, **options
    )
    assert status is None or done.returncode == status, (words, done.returncode, done.stderr)
    return done


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


class Trace:
    """A trace's events. Reading it checks that babeltrace2 sees the same events and losses."""

    def __init__(self, folder, summary=None):
        printed = run("tracectl", "print", "--json", folder).stdout
        self.events = [json.loads(line) for line in printed.splitlines()]
        self.info = json.loads(run("tracectl", "info", "--json", folder).stdout)
        self.lost = self.info["lost"]
        self.counts = collections.Counter(event["name"] for event in self.events)
        assert self.info["events"] == len(self.events)
        if summary is not None:
            assert SUMMARY.search(summary).groups() == (str(len(self.events)), str(self.lost))

        peer = run("babeltrace2", "--clock-cycles", folder, errors="replace")
        assert sum(int(DISCARDED.match(line)[1]) for line in peer.stderr.splitlines()) == self.lost
        theirs = [LINE.match(line).groups() for line in peer.stdout.split("\n")[:-1]]
        start = int(theirs[0][0]) - self.events[0]["time"] if theirs else 0
        ours = [(e["time"] + start, e["name"], e["pid"], e["tid"] % 2**32) for e in self.events]
        assert sorted(ours) == sorted(
            (int(t), n, int(p), int(i) % 2**32) for t, n, p, i in theirs
        )

    def values(self, name, field, pid=None):
        return [
            event["fields"][field]
            for event in self.events
            if event["name"] == name and pid in (None, event["pid"])
        ]


def record(folder, *words, status=0, **options):
    """Returns the finished recorder and its trace."""
    shutil.rmtree(folder, ignore_errors=True)
    done = run("tracectl", "record", "-o", folder, *words, status=status, **options)
    return done, Trace(folder, done.stderr)


class Process:
    """A process that is spoken to in lines, and killed at the end of a `with` if it still runs."""

    def __init__(self, *words, **options):
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        self.popen = subprocess.Popen([str(word) for word in words], text=True, **pipes, **options)
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.kill()
        self.popen.__exit__(None, None, None)

    def send(self, line):
        self.popen.stdin.write(f"{line}\n")
        self.popen.stdin.flush()

    def ask(self, line):
        self.send(line)
        return self.popen.stdout.readline().strip()

    def signal(self, number):
        os.kill(self.pid, number)

    def finish(self, number=None, status=0):
        """Sends a signal, or else ends its input. Returns its standard error."""
        if number is not None:
            self.signal(number)
            self.popen.wait(timeout=120)
        _, errors = self.popen.communicate(timeout=120)
        assert self.popen.returncode == status, (self.popen.returncode, errors)
        return errors


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "T"
