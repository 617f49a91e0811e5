import fcntl
import json
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import unittest
from contextlib import contextmanager
from pathlib import Path

from recording import AS_NOBODY, Process, is_stopped, run, wait_until

BUILD = Path(sys.argv.pop())
ORDERS = "fast 980\nslow 20\n"


def text_of(*options, orders=ORDERS):
    done = run("tracectl", "top", "--summary", *options, "--", "./shop", input=orders)
    return done.stdout.split("\n", orders.count("\n"))[-1], done.stderr


def rows_of(*options, **more):
    return [json.loads(line) for line in text_of("--json", *options, **more)[0].splitlines()]


def calls_by(*options):
    return {row["value"]: row["calls"] for row in rows_of("-e", "handle", *options)}


@contextmanager
def watching(*options, shop=("./shop",), tracectl=("tracectl",), **popen):
    """A running shop and its top, which has shown its first row."""
    with Process(*shop) as process:
        process.ask("fast 0")
        words = [*tracectl, "top", "-p", process.pid, "--json", "-i", "50ms", *options]
        with Process(*words, **popen) as top:
            wait_until(lambda: process.ask("fast 0") == "1")
            top.popen.stdout.readline()
            yield process, top


def row_with(top, wanted):
    for line in top.popen.stdout:
        if wanted(row := json.loads(line)):
            return row
    raise AssertionError(top.popen.stderr.read())


class Top(unittest.TestCase):
    def test_counts_and_percentiles(self):
        rows = {row.get("function", row.get("event")): row for row in rows_of()}
        self.assertEqual(
            {name: row["calls"] for name, row in rows.items()},
            {"main": 1, "handle": 1000, "nanosleep": 20, "shop:sold": 1000, "shop:asked": 2},
        )
        handle = rows["handle"]
        self.assertLess(handle["p50_ns"], 1_000_000)
        self.assertGreater(handle["p99_ns"], 1_980_000)
        self.assertEqual(handle["total_ns"] - handle["self_ns"], rows["nanosleep"]["total_ns"])
        self.assertAlmostEqual(handle["rate"], 1000e9 / handle["time"], delta=0.01)

    def test_by_an_argument_a_member_or_the_result(self):
        self.assertEqual(calls_by("--by", "kind"), {"fast": 980, "slow": 20})
        self.assertEqual(calls_by("--by", "order->tenant"), {0: 500, 1: 500})
        self.assertEqual(calls_by("--by", "retval"), {-1: 100, 0: 400, 1: 500})
        sold = rows_of("-e", "shop:sold", "--by", "kind")
        self.assertEqual([(r["value"], r["calls"]) for r in sold], [("fast", 980), ("slow", 20)])
        self.assertIn("nothing that ran has an argument 'kin'", text_of("--by", "kin")[1])

    def test_filters_on_arguments_and_on_results(self):
        self.assertEqual(calls_by("--by", "kind", "-f", "number < 5"), {"fast": 5, "slow": 5})
        self.assertEqual(calls_by("--by", "kind", "-f", "retval < 0"), {"fast": 98, "slow": 2})
        self.assertIn("no selected event has a field 'numbr'", text_of("-f", "numbr < 5")[1])

    def test_the_table_and_the_histogram(self):
        lines = text_of("-e", "handle", "--by", "kind", "-n", "1")[0].splitlines()
        self.assertRegex(lines[0], r"^shop \d+: [\d.]+ s, 2000 events, 0 lost$")
        self.assertEqual(lines[2].split(), "CALLS RATE TOTAL SELF P50 P90 P99 MAX FUNCTION".split())
        self.assertRegex(lines[3], r'/s .* handle  kind="\w+"$')
        self.assertEqual(lines[4:], ["… and 1 more row"])

        bars = re.findall(r"s +(\d+)  █+$", text_of("-e", "handle", "--histogram")[0], re.M)
        self.assertEqual(sum(map(int, bars)), 1000)
        buckets = rows_of("-e", "handle", "--histogram")[0]["histogram"]
        self.assertEqual([b["from_ns"] for b in buckets[1:]], [b["below_ns"] for b in buckets[:-1]])
        self.assertGreaterEqual(sum(b["calls"] for b in buckets if b["below_ns"] > 2_000_000), 20)

    def test_values_are_text_and_their_number_is_bounded(self):
        self.assertIn(r'kind="\x1b[2J"', text_of("--by", "kind", orders="\x1b[2J 1\n")[0])
        rows = rows_of("-e", "handle", "--by", "number", orders="fast 25000\n")
        self.assertEqual(len(rows), 10_001)
        self.assertEqual([row["calls"] for row in rows if "other_values" in row], [15_000])

    def test_many_threads_that_come_and_go(self):
        self.assertEqual(rows_of("-e", "handle", orders="threads 3000\n")[0]["calls"], 3000)

    def test_it_refreshes_and_leaves_the_process_as_it_was(self):
        with watching("--window") as (shop, top):
            for count in (7, 9):
                shop.ask(f"fast {count}")
                calls = 0
                while calls < count:
                    calls += row_with(top, lambda row: row.get("function") == "handle")["calls"]
                self.assertEqual(calls, count)
            top.finish(signal.SIGINT)
            self.assertEqual(shop.ask("fast 1"), "0")

    def test_losses_are_shown(self):
        with watching("--buffer-size", "32K") as (shop, top):
            top.signal(signal.SIGSTOP)
            wait_until(lambda: is_stopped(top.pid))
            shop.ask("fast 100000")
            top.signal(signal.SIGCONT)
            row_with(top, lambda row: row["lost"] > 0)
            shop.finish()
            self.assertRegex(top.finish(), r"\d+ events lost, so calls are missing")

    def test_a_reader_that_leaves_ends_it(self):
        with watching() as (shop, top):
            top.popen.stdout.close()
            top.popen.wait(timeout=120)
            self.assertEqual(top.popen.stderr.read(), "")
            wait_until(lambda: shop.ask("fast 1") == "0")

    @unittest.skipUnless(os.geteuid() == 0, "others are without root anyway")
    def test_without_root_or_a_place_to_write(self):
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            os.chmod(folder, 0o755)
            for file in (BUILD / "bin/tracectl", BUILD / "lib/libweft.so.1", "shop"):
                shutil.copy(file, folder)
            user = [*AS_NOBODY, "env", f"LD_LIBRARY_PATH={folder}"]
            programs = {name: [*user, f"{folder}/{name}"] for name in ("shop", "tracectl")}
            with watching(**programs, cwd=folder) as (shop, top):
                shop.ask("fast 5")
                row_with(top, lambda row: (row.get("function"), row["calls"]) == ("handle", 5))
                self.assertEqual(top.finish(signal.SIGINT), "")

    def test_a_terminal_is_redrawn_within_its_size(self):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 10, 90, 0, 0))
        words = ["tracectl", "top", "--by", "number", "sh", "-c", "echo fast 50 | ./shop"]
        subprocess.run(words, stdout=theirs, env={**os.environ, "TERM": "xterm"}, check=True)
        os.close(theirs)
        shown = b""
        while b"more rows" not in shown:
            shown += os.read(ours, 65536)
        os.close(ours)
        lines = re.sub(r"\x1b\[[\d;]*m", "", shown.decode().split("\x1b[J")[-1]).splitlines()
        self.assertEqual(len(lines), 9)
        self.assertLessEqual(max(map(len, lines)), 90)

    def test_mistakes(self):
        for words, message in (
            ([], "give either a process"),
            (["-p", 4194305], "there is no process"),
            (["-p", os.getpid()], "it has no Weft probes"),
            (["-i", "1ms", "true"], "--interval must be at least"),
            (["-f", "n = 1", "true"], "write == to compare"),
        ):
            self.assertIn(message, run("tracectl", "top", *words, status=1).stderr)


unittest.main()
