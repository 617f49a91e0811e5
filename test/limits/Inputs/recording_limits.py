"""The limits of docs/recording.md."""

import shutil
import unittest

from capped import accepted, refused
from recording import Trace

RECORD = ["tracectl", "record", "-o", "trace"]


class Limits(unittest.TestCase):
    def test_buffer_sizes(self):
        for size in ("4095", "65G"):
            refused([*RECORD, "--buffer-size", size, "./loader"], "from 4.0 KiB to 64.0 GiB")
        refused([*RECORD, "--buffer-size", "9" * 30, "./loader"], "too large")
        for size in ("4K", "64G"):
            done = accepted([*RECORD, "--buffer-size", size, "./loader", "./library.so"])
            self.assertEqual(Trace("trace", done.stderr).values("app:alpha:entry", "n"), [1])

    def test_a_ninth_recorder(self):
        words = [word for n in range(9) for word in ("tracectl", "record", "-o", f"trace{n}", "--")]
        done = accepted([*words, "./loader", "./library.so"])
        self.assertEqual(done.stderr.count("all its 8 recording slots are in use"), 1)
        counts = [Trace(f"trace{n}").counts["app:alpha:entry"] for n in range(9)]
        self.assertEqual(sorted(counts), [0] + [1] * 8)

    def test_modules(self):
        libraries = [shutil.copy("library.so", f"./library{n}.so") for n in range(1030)]
        done = accepted([*RECORD, "-e", "alpha:entry", "./loader", *libraries], seconds=20)
        self.assertIn("beyond the limit of 1024", done.stderr)
        traced = Trace("trace", done.stderr).values("app:alpha:entry", "n")
        self.assertEqual(traced, list(range(1, 1024)))

    def test_notices(self):
        words = ["sh", "-c", "ulimit -f 1; for i in $(seq 150); do ./loader; done"]
        lines = accepted([*RECORD, *words]).stderr.splitlines()
        self.assertEqual(sum("is not traced" in line for line in lines), 100)
        self.assertIn("there are more such notices", lines[100])


unittest.main()
