"""Recording a command: how it ends, and what each policy keeps."""

import os
import pty
import signal
import sys
import unittest
from pathlib import Path

import puppetry
from puppetry import EVENTS, TICK, launch
from recording import Trace, is_stopped, record, run, wait_until

WORK = Path(sys.argv.pop())
PUPPET = puppetry.build(WORK)
TRACE = WORK / "trace"


class Commands(unittest.TestCase):
    def test_the_commands_status_is_the_recorders(self):
        _, trace = record(TRACE, *EVENTS, PUPPET, input="tick 3\nexit 7\n", status=7)
        self.assertEqual(trace.values(TICK, "n"), [0, 1, 2])
        self.assertEqual(trace.info["processes"][0]["exit_code"], 7)

    def test_events_outlive_a_crash(self):
        for number in (signal.SIGKILL, signal.SIGSEGV):
            for policy in ("--block", "--discard", "--overwrite"):
                orders = f"tick 5000\nraise {int(number)}\n"
                _, trace = record(TRACE, *EVENTS, policy, PUPPET, input=orders, status=128 + number)
                self.assertEqual(trace.values(TICK, "n"), list(range(5000)))

    def test_overwrite_keeps_the_newest(self):
        options = [
            "--overwrite",
            "--buffer-size",
            "256K",
            "taskset",
            "-c",
            min(os.sched_getaffinity(0)),
        ]
        _, trace = record(TRACE, *EVENTS, *options, PUPPET, input="tick 100000\n")
        self.assertGreater(trace.lost, 0)
        self.assertEqual(trace.values(TICK, "n"), list(range(trace.lost, 100000)))

    def test_a_stopped_recorder_delays_the_program_only_once(self):
        for policy in (["--discard"], ["--block-timeout", "50ms"]):
            with launch(PUPPET, TRACE, "--buffer-size", "128K", *policy) as recorder:
                recorder.ask("tick 10")
                recorder.signal(signal.SIGSTOP)
                wait_until(lambda: is_stopped(recorder.pid))
                self.assertEqual(recorder.ask("tick 2000000"), "2000010")
                recorder.signal(signal.SIGCONT)
                trace = Trace(TRACE, recorder.finish())
            self.assertGreater(trace.lost, 0)
            self.assertEqual(len(trace.events) + trace.lost, 2000010)

    def test_a_killed_recorder_leaves_the_program_running_with_probes_off(self):
        with launch(PUPPET, TRACE, "--buffer-size", "128K", "--block-timeout", "1h") as recorder:
            self.assertEqual(recorder.ask("recorded"), "1")
            names = Path(f"/proc/{recorder.ask('pid')}/environ").read_bytes().split(b"\0")
            recorder.signal(signal.SIGKILL)
            recorder.popen.wait()
            self.assertEqual(recorder.ask("tick 1000000"), "1000000")
            recorder.ask("recorded")
            self.assertEqual(recorder.ask("recorded"), "0")
            self.assertGreater(int(recorder.ask("fork 10")), 0)
            recorder.send("exit 0")
        os.unlink(next(name for name in names if name.startswith(b"WEFT_RECORDER=")).split(b"=")[1])

    def test_a_signal_reaches_the_command_and_ends_the_trace(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            with launch(
                PUPPET, TRACE, "--overwrite", prefix=["env", "--default-signal"]
            ) as recorder:
                recorder.ask("tick 10")
                trace = Trace(TRACE, recorder.finish(number, status=128 + number))
            self.assertEqual(trace.counts[TICK], 10)

    def test_a_command_that_handles_the_signal_gets_it_once_and_runs_on(self):
        count = f"count {int(signal.SIGINT)}"
        for send in (os.kill, os.killpg):
            with launch(PUPPET, TRACE, start_new_session=True) as recorder:
                recorder.ask(count)
                recorder.ask("tick 10")
                send(recorder.pid, signal.SIGINT)
                recorder.popen.wait()
                self.assertEqual((recorder.ask(count), recorder.ask("recorded")), ("1", "0"))
                errors = recorder.finish(status=130)
            self.assertIn("runs on, untraced", errors)
            self.assertEqual(Trace(TRACE, errors).counts[TICK], 10)

    def test_a_terminal_gets_progress_and_ctrl_c(self):
        pid, terminal = pty.fork()
        if pid == 0:
            os.execvp(
                "env",
                [
                    "env",
                    "--default-signal",
                    "tracectl",
                    "record",
                    "-o",
                    str(TRACE),
                    *EVENTS,
                    str(PUPPET),
                ],
            )
        os.write(terminal, b"tick 12\n")
        shown = b""
        while b"\x1b[Kweft: 12 events, 0 lost" not in shown:
            shown += os.read(terminal, 4096)
        os.write(terminal, b"\x03")
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 130)
        self.assertEqual(Trace(TRACE).counts[TICK], 12)

    def test_descendants_are_recorded_however_they_start(self):
        script = (
            'echo tick 1 | "$0"; echo tick 2 | env -i "$0"; echo tick 3 | setsid -w "$0";'
            '( while kill -0 $$ 2>/dev/null; do :; done; echo tick 4 | "$0" ) &'
        )
        _, trace = record(TRACE, *EVENTS, "sh", "-c", script, PUPPET)
        self.assertEqual([process["events"] for process in trace.info["processes"]], [1, 2, 3, 4])

    def test_many_short_processes_share_few_streams(self):
        _, trace = record(TRACE, *EVENTS, PUPPET, input="fork 2\n" * 1000)
        self.assertEqual((trace.counts[TICK], trace.lost), (2000, 0))
        self.assertLess(trace.info["streams"], 20)

    def test_recorders_nest(self):
        inner = ["tracectl", "record", "-o", WORK / "inner", "-e", "greet", PUPPET]
        run(
            "tracectl",
            "record",
            "-o",
            TRACE,
            "--deref",
            "none",
            *EVENTS,
            *inner,
            input="tick 4\ngreet Ada\n",
        )
        outer = Trace(TRACE)
        self.assertEqual(outer.counts[TICK], 4)
        self.assertIn("not followed", outer.values("app:greet:entry", "name")[0])
        self.assertEqual(Trace(WORK / "inner").values("app:greet:entry", "name"), ["Ada"])

    def test_a_scribbler_harms_only_its_own_events(self):
        script = 'printf "tick 3000\\nscribble $1\\ntick 3000\\n" | "$0"; echo tick 77 | "$0"'
        for seed in range(12):
            policy = ["--discard", "--overwrite"][seed // 2 % 2]
            run(
                "tracectl",
                "record",
                "-o",
                TRACE,
                *EVENTS,
                policy,
                "--buffer-size",
                "256K",
                "sh",
                "-c",
                script,
                PUPPET,
                seed,
            )
            trace = Trace(TRACE)
            self.assertEqual(
                trace.values(TICK, "n", trace.info["processes"][1]["pid"]), list(range(77))
            )

    def test_a_sandboxed_program_is_recorded_without_system_calls(self):
        orders = "greet before\nsandbox 1\ngreet after\ntick 20000\nexit 0\n"
        _, trace = record(TRACE, *EVENTS, PUPPET, input=orders)
        before, after = trace.values("app:greet:entry", "name")
        self.assertEqual(before, "before")
        self.assertIn("not followed", after)
        self.assertEqual(trace.counts[TICK], 20000)

    def test_the_monotonic_clock_serves_too(self):
        environment = {**os.environ, "WEFT_CLOCK": "monotonic"}
        _, trace = record(TRACE, *EVENTS, PUPPET, input="tick 30000\n", env=environment)
        self.assertEqual(trace.values(TICK, "n"), list(range(30000)))


unittest.main()
