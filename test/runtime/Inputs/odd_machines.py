import os
import shutil
import unittest
from pathlib import Path

from recording import Trace, record, run

MONOTONIC = {**os.environ, "WEFT_CLOCK": "monotonic"}
WITHOUT_RSEQ = {**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
CPUS = "/sys/devices/system/cpu"
OVERCOMMIT = "/proc/sys/vm/overcommit_memory"
ALL = list(range(1000))
needs_root = unittest.skipUnless(os.geteuid() == 0, "needs root")


class Clocks(unittest.TestCase):
    def steps(self, habit):
        """The program's steps in time order, its recorder's messages, and its trace."""
        one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
        done, trace = record("trace", "-e", "test:*", *one_cpu, "./odd_clock", habit, env=MONOTONIC)
        times = [event["time"] for event in trace.events]
        self.assertEqual(times, sorted(set(times)))
        return trace.values("test:step", "n"), done.stderr, trace

    def test_a_step_back_is_clamped_and_counted(self):
        steps, errors, trace = self.steps("back")
        self.assertEqual((steps, trace.lost), (ALL[:10], 0))
        self.assertIn("the clock went back, so 1 event has the time of an earlier one", errors)

    def test_an_impossible_time_costs_only_its_own_event(self):
        for habit in ("ahead", "end"):
            steps, _, trace = self.steps(habit)
            self.assertEqual((steps, trace.lost), ([0, 1, 2, 3, 4, 6, 7, 8, 9], 1))

    def test_a_writer_that_is_interrupted_reads_the_clock_again(self):
        steps, errors, trace = self.steps("interrupted")
        self.assertEqual((steps, trace.events[5]["name"]), (ALL[:10], "test:interruption"))
        self.assertGreater(trace.events[6]["time"], trace.events[5]["time"] + 1)

    @needs_root
    def test_a_time_namespace(self):
        ahead = ["unshare", "--time", "--fork", "--monotonic", 1_000_000, "./odd_machine"]
        for environment in (os.environ, MONOTONIC):
            _, trace = record("trace", "-e", "test:*", *ahead, env=environment)
            self.assertEqual((trace.values("test:step", "n"), trace.lost), (ALL, 0))
            self.assertLess(trace.events[-1]["time"], 300e9)


class Machines(unittest.TestCase):
    def test_where_code_cannot_be_written(self):
        options = ["-e", "test:*", "-f", "n >= cpu || n < cpu", "-t", "callstack-user"]
        done, trace = record("trace", *options, "./odd_machine", "no-writable-code", status=None)
        if done.returncode == 77:
            self.skipTest("this kernel lacks PR_SET_MDWE")
        self.assertEqual((done.returncode, trace.values("test:step", "n")), (0, ALL))

    def test_a_thread_that_is_moved_from_cpu_to_cpu(self):
        options = ["-e", "test:*", "-f", "cpu == $ctx.cpu_id"]
        for environment in (os.environ, WITHOUT_RSEQ):
            _, trace = record("trace", *options, "./odd_machine", env=environment)
            self.assertEqual(trace.values("test:step", "n"), ALL)

    def record_with(self, path, text, *words, prefix=()):
        """Records while the kernel's file at `path` seems to hold `text`."""
        Path("stand-in").write_text(f"{text}\n")
        shutil.rmtree("trace", ignore_errors=True)
        script = f'mount --bind stand-in {path} && exec "$@"'
        recorder = [*prefix, "tracectl", "record", "-o", "trace", "-e", "test:*", *words]
        done = run("unshare", "--mount", "sh", "-c", script, "sh", *recorder, "./odd_machine")
        return done.stderr, Trace("trace", done.stderr)

    def assert_whole(self, trace):
        self.assertEqual((trace.values("test:step", "n"), trace.lost), (ALL, 0))

    @needs_root
    def test_cpu_numbers_that_are_sparse_or_beyond_the_highest(self):
        for present in ("0", "0-1,8,700-703"):
            self.assert_whole(self.record_with(f"{CPUS}/present", present)[1])

    @needs_root
    def test_cpus_that_could_be_plugged_in_take_no_address_space(self):
        limit = ["prlimit", f"--as={1 << 30}"]
        self.assert_whole(self.record_with(f"{CPUS}/possible", "0-239", *limit)[1])

    @needs_root
    def test_buffers_are_reserved_where_memory_is_not_overcommitted(self):
        self.assert_whole(self.record_with(OVERCOMMIT, 2)[1])
        no_room = ["strace", "-o", "/dev/null", "-e", "inject=fallocate:error=ENOSPC"]
        no_room += ["-E", "LSAN_OPTIONS=detect_leaks=0"]  # LeakSanitizer cannot work under it.
        errors, trace = self.record_with(OVERCOMMIT, 2, prefix=no_room)
        self.assertIn("vm.overcommit_memory=2", errors)
        self.assertEqual(trace.events, [])


unittest.main()
