"""What the tests of attached probes share. Each runs in a folder of its own."""

import os
import shutil
import sys
import unittest
from pathlib import Path

from recording import Process, Trace, run, wait_until
from recording import record as record_in

INPUTS = Path(__file__).resolve().parent
INCLUDE = f"-I{INPUTS.parents[2] / 'runtime' / 'include'}"
UNAVAILABLE = "<unavailable>"


def build(output, *words):
    """Compiles, and returns the output's path. A source that is in Inputs goes by its name."""
    found = [INPUTS / word if (INPUTS / word).is_file() else word for word in map(str, words)]
    run(*found, INCLUDE, "-o", output)
    return f"./{output}"


def probes(*specs):
    return [word for spec in specs for word in ("--probe", spec)]


def record(*words, **options):
    return record_in("t", *words, **options)


def refusal(*words, **options):
    return run("tracectl", "record", "-o", "t", *words, status=1, **options).stderr


def events(trace):
    """Names without their providers, and fields."""
    return [(event["name"].split(":", 1)[-1], event["fields"]) for event in trace.events]


def is_probed(pid, path, mapped=None):
    """Whether the process's code differs from its file, which it may map under another name."""
    image = Path(path).read_bytes()
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access, offset, *_, name = line.split(maxsplit=5)
            if "x" in access and (mapped or Path(path).name) in name:
                begin, end = (int(part, 16) for part in span.split("-"))
                expected = image[int(offset, 16) :][: end - begin]
                memory.seek(begin)
                if memory.read(len(expected)) != expected:
                    return True
    return False


class Recorder(Process):
    """`record -p`, once its probes are in `path`."""

    def __init__(self, process, path, *words, mapped=None):
        shutil.rmtree("t", ignore_errors=True)
        super().__init__("tracectl", "record", "-o", "t", "-p", process.pid, *words)
        wait_until(lambda: self.popen.poll() is not None or is_probed(process.pid, path, mapped))
        assert self.popen.poll() is None, self.popen.stderr.read()
        # All of them are there once it waits in its loop.
        wait_until(lambda: "poll" in Path(f"/proc/{self.pid}/wchan").read_text())

    def trace(self, number=None):
        self.errors = self.finish(number)
        return Trace("t", self.errors)


def main():
    folder = sys.argv.pop(1)
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(folder)
    os.chdir(folder)
    unittest.main()
