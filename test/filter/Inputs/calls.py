import os
import signal
import unittest
from pathlib import Path

from puppetry import running
from recording import Process, Trace, record, wait_until


def story(habit, text, *options):
    """Each event's role, followed by its `n` or its result."""
    _, trace = record("trace", "-f", text, *options, "./calls", habit)
    assert trace.lost == 0
    told = []
    for event in trace.events:
        fields = event["fields"]
        role = "tail" if "tail" in fields else event["name"].rsplit(":", 1)[1]
        told.append(f"{role}{fields.get('n', fields.get('retval', ''))}")
    return " ".join(told)


class Calls(unittest.TestCase):
    def test_recursion(self):
        self.assertEqual(story("recurse", "n == 7 || n == 2"), "entry7 entry2 return2 return7")

    def test_exceptions(self):
        self.assertEqual(story("throw", "n > 3 && n < 6"), "entry4 unwind entry5 return5")

    def test_a_call_that_was_left_does_not_lend_its_place(self):
        self.assertEqual(story("jump", "n == 2 || n == 7"), "entry2 entry7 return7")

    def test_tail_calls(self):
        self.assertEqual(story("tail", "n == 4"), "entry4 tail")

    def test_inlined_copies_and_scopes(self):
        self.assertEqual(story("inline", "n == 4"), "entry4 entry4 return return4")

    def test_outside_calls(self):
        self.assertEqual(story("outside", "useconds == 4"), "entry return0")

    def test_a_coroutine_that_changes_threads(self):
        self.assertEqual(story("coroutine", "n == 4"), "entry4 suspend resume return")

    def test_fibers_that_change_threads(self):
        self.assertEqual(story("fibers", "n == 3 || n == 8"), "entry3 entry8 return3 return8")

    def test_returns_alone_can_be_chosen_by_arguments(self):
        self.assertEqual(story("recurse", "n == 7", "-e", "recurse:return"), "return7")
        self.assertEqual(story("recurse", "n == 7", "-e", "recurse:entry"), "entry7")

    def test_a_filter_on_the_result_takes_returns(self):
        self.assertEqual(story("recurse", "retval > 7", "-e", "recurse"), "return8 return9")

    def test_threads_and_signal_handlers(self):
        without_rseq = {**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
        for environment in (os.environ, without_rseq):
            _, trace = record("trace", "-f", "n & 1", "./calls", "storm", env=environment)
            entries = sorted(trace.values("app:recurse:entry", "n"))
            self.assertEqual(entries, sorted(trace.values("app:recurse:return", "retval")))
            self.assertEqual((entries.count(9), entries.count(2), trace.lost), (4000, 0, 0))

    def test_a_call_that_cannot_be_remembered_is_lost_whole(self):
        _, trace = record("trace", "-f", "n >= 0", "./calls", "deep")
        entries = trace.values("app:recurse:entry", "n")
        self.assertEqual(entries[::-1], trace.values("app:recurse:return", "retval"))
        self.assertEqual(len(entries) + trace.lost, 200_001)
        self.assertGreater(len(entries), 50_000)

    def test_each_recorder_has_its_own_filter(self):
        def attach(name, text):
            return Process("tracectl", "record", "-o", name, "-p", puppet.pid, "-f", text)

        def has_begun(name):
            puppet.ask("tick 6")
            metadata = Path(name, "metadata")
            return metadata.exists() and "tick:return" in metadata.read_text()

        with running("./puppet") as puppet, attach("odd", "n & 1") as odd:
            with attach("even", "!(n & 1)") as even:
                wait_until(lambda: has_begun("odd") and has_begun("even"))
                first = int(puppet.ask("tick 0"))
                puppet.ask("tick 6")
                for name, recorder, rest in (("even", even, 0), ("odd", odd, 1)):
                    events = Trace(name, recorder.finish(signal.SIGINT)).events[-6:]
                    self.assertEqual(
                        [event["fields"].get("n") for event in events],
                        [n for step in (0, 2, 4) for n in (first + rest + step, None)],
                    )

    def test_a_probe_that_rejects_everything_notices_that_its_recorder_is_gone(self):
        with running("./puppet") as puppet:
            with Process("tracectl", "record", "-p", puppet.pid, "-f", "on == 0") as recorder:
                wait_until(lambda: puppet.ask("recorded") == "1")
                self.assertEqual(puppet.ask("recorded"), "1")
                recorder.finish(signal.SIGKILL, -signal.SIGKILL)
            puppet.ask("recorded")
            self.assertEqual(puppet.ask("recorded"), "0")


unittest.main()
