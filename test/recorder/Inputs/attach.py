"""Recording a process that is already running."""

import os
import shutil
import signal
import sys
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

import puppetry
from puppetry import TICK, Attached, running
from recording import AS_NOBODY, Process, Trace, record, run, wait_until

WORK = Path(sys.argv.pop())
PUPPET = puppetry.build(WORK)
LIBRARY = puppetry.build_library(WORK / "libalpha.so", "alpha")
TRACE = WORK / "trace"


def refusal(pid, *options, tracectl=("tracectl",), folder=WORK / "never"):
    errors = run(*tracectl, "record", "-o", folder, "-p", pid, *options, status=1).stderr
    assert len(errors.splitlines()) == 1 and not folder.exists(), errors
    return errors


class Attach(unittest.TestCase):
    def setUp(self):
        shutil.rmtree(TRACE, ignore_errors=True)

    def test_only_the_time_between_is_recorded_again_and_again(self):
        with running(PUPPET) as puppet:
            for size in ("1M", "64M", "256K", "64M"):
                first = int(puppet.ask("tick 100"))
                with Attached(puppet, WORK / size / str(first), "--buffer-size", size) as recorder:
                    puppet.ask("tick 1000")
                    trace = recorder.stop()
                self.assertEqual(trace.values(TICK, "n"), list(range(first, first + 1000)))
                self.assertEqual(puppet.ask("recorded"), "0")

    def test_it_ends_by_duration_or_with_the_process(self):
        with running(PUPPET) as puppet:
            done, _ = record(TRACE, "-p", puppet.pid, "--duration", "50ms", "-e", TICK)
            self.assertIn("none of the selected probes was reached", done.stderr)
            with Attached(puppet, WORK / "to-the-end") as recorder:
                puppet.ask("tick 5")
                puppet.finish()
                self.assertEqual(Trace(recorder.folder, recorder.finish()).counts[TICK], 5)

    def test_a_killed_recorders_slot_serves_the_next(self):
        with running(PUPPET) as puppet:
            for turn in range(10):
                with Attached(puppet, WORK / f"killed{turn}", "-e", "tick") as recorder:
                    recorder.finish(signal.SIGKILL, status=-signal.SIGKILL)
                puppet.ask("tick 100000")  # Fills a sub-buffer, and so finds the owner dead.
            with Attached(puppet, TRACE) as recorder:
                puppet.ask("tick 7")
                trace = recorder.stop()
            self.assertEqual(
                (trace.counts[TICK], trace.counts["app:tick:return"], trace.lost), (7, 0, 0)
            )

    def test_eight_recorders_at_once_and_no_more(self):
        with running(PUPPET) as puppet, ExitStack() as stack:
            recorders = [stack.enter_context(Attached(puppet, WORK / f"slot{i}")) for i in range(8)]
            self.assertIn("all its 8 recording slots are in use", refusal(puppet.pid))
            puppet.ask("tick 20")
            puppet.ask("greet Ada")
            for recorder in recorders:
                trace = recorder.stop()
                self.assertEqual(
                    (trace.counts[TICK], trace.values("app:greet:entry", "name")), (20, ["Ada"])
                )

    def test_a_library_is_traced_from_its_constructor_even_after_close(self):
        with running(PUPPET) as puppet, Attached(
            puppet, TRACE, "-e", "alpha", "-e", "loaded"
        ) as recorder:
            puppet.ask("close")
            puppet.ask(f"load {LIBRARY}")
            trace = recorder.stop()
        # It waits only a short time for a recorder that did not launch it, and then says so.
        counts = trace.counts["app:loaded:entry"], trace.counts["app:alpha:return"]
        self.assertTrue(counts == (1, 1) or "first events of a library" in recorder.errors, counts)

    def test_a_replaced_file_is_still_understood(self):
        copy = shutil.copy(PUPPET, WORK / "copy")
        with running(copy) as puppet:
            os.replace(shutil.copy("/bin/true", WORK / "new"), copy)
            with Attached(puppet, TRACE) as recorder:
                puppet.ask("tick 3")
                self.assertEqual(recorder.stop().values(TICK, "n"), [0, 1, 2])

    def test_exec_is_followed_and_reported(self):
        with running("setarch", "-R", PUPPET) as puppet, Attached(puppet, TRACE) as recorder:
            puppet.ask("tick 2")
            puppet.send("exec")
            wait_until(lambda: "called exec" in (TRACE / "metadata").read_text())
            puppet.ask("tick 1")
            self.assertEqual(recorder.stop().values(TICK, "n"), [0, 1, 0])

    def test_a_sandbox_is_entered_only_if_the_runtime_knows_of_it(self):
        with running(PUPPET) as puppet:
            self.assertEqual(puppet.ask("sandbox 1"), "0")
            with Attached(puppet, TRACE) as recorder:
                puppet.ask("tick 3")
                self.assertEqual(recorder.stop().counts[TICK], 3)
        with running(PUPPET) as puppet:
            self.assertEqual(puppet.ask("sandbox 0"), "0")
            self.assertIn("seccomp filter", refusal(puppet.pid))
            self.assertEqual(puppet.ask("tick 3"), "3")

    def test_mistakes_are_named_and_write_nothing(self):
        with running(PUPPET) as puppet:
            self.assertIn("no probe matches 'nonesuch'", refusal(puppet.pid, "-e", "nonesuch"))
        with Process("cat") as plain:
            plain.ask("started")
            self.assertIn("has no Weft probes", refusal(plain.pid))
        self.assertIn(f"there is no process {plain.pid}", refusal(plain.pid))

    def test_a_newer_control_page_is_reported(self):
        with running(PUPPET) as puppet:
            links = Path(f"/proc/{puppet.pid}/fd").iterdir()
            with open(
                next(link for link in links if "memfd:weft" in os.readlink(link)), "r+b"
            ) as page:
                page.seek(8)
                page.write(b"\x63")
            self.assertIn("version 99 of the control page", refusal(puppet.pid))
            self.assertEqual(puppet.ask("tick 3"), "3")

    def test_an_ordinary_user_needs_no_privileges_and_gets_none(self):
        with tempfile.TemporaryDirectory(dir="/tmp") as name:
            home = Path(name)
            home.chmod(0o777)
            as_user = AS_NOBODY if os.geteuid() == 0 else []
            tracectl = [*as_user, shutil.copy(shutil.which("tracectl"), home)]
            run(
                "weft-cc",
                "-O2",
                puppetry.INPUTS / "puppet.c",
                "-Wl,-Bstatic",
                "-lweft",
                "-Wl,-Bdynamic",
                "-o",
                home / "puppet",
            )
            done = run(
                *tracectl, "record", "-o", home / "command", home / "puppet", input="hide\nfork 3\n"
            )
            self.assertEqual(Trace(home / "command", done.stderr).counts[TICK], 3)

            with running(*as_user, home / "puppet") as puppet:
                puppet.ask("close")
                self.assertIn("weft_reopen", refusal(puppet.pid, tracectl=tracectl))
                self.assertEqual(puppet.ask("reopen"), "0")
                with Attached(puppet, home / "attached", tracectl=tracectl) as recorder:
                    puppet.ask("greet Ada")
                    self.assertEqual(recorder.stop().values("app:greet:entry", "name"), ["Ada"])
                puppet.ask("hide")
                self.assertIn("only root can record it", refusal(puppet.pid, tracectl=tracectl))

    @unittest.skipUnless(os.geteuid() == 0, "needs root")
    def test_root_reaches_a_process_that_closed_its_descriptor(self):
        with running(PUPPET) as puppet:
            puppet.ask("close")
            with Attached(puppet, TRACE) as recorder:
                puppet.ask("tick 3")
                self.assertEqual(recorder.stop().counts[TICK], 3)


unittest.main()
