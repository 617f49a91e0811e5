"""Which processes are probed, from when, and what is left when something dies."""

import os
import shutil
import signal
import unittest
from pathlib import Path

from attaching import Recorder, build, is_probed, main, probes, record, refusal
from recording import AS_NOBODY, Process, Trace, is_stopped, run, wait_until

TICK = probes("./puppet:tick")
ENTRY = "puppet:tick:entry"


def launch(*words):
    shutil.rmtree("t", ignore_errors=True)
    return Process("tracectl", "record", "-o", "t", *words)


def calls(trace):
    entries = [event for event in trace.events if event["name"] == ENTRY]
    return [(event["pid"], event["fields"]["who"], event["fields"]["n"]) for event in entries]


def gate_of(recorder):
    children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
    (gate,) = [c for c in children if Path(f"/proc/{c}/comm").read_text() == "weft-gate\n"]
    return int(gate)


def setUpModule():
    build("puppet", "gcc", "-g", "-O1", "-pthread", "puppet.c")
    os.mkdir("lib")
    build("lib/libplugin.so.1", "gcc", "-g", "-O1", "-shared", "-fPIC", "plugin.c")


class Commands(unittest.TestCase):
    def test_in_a_time_namespace(self):
        shutil.rmtree("t", ignore_errors=True)
        shifted = ["unshare", "--time", "--fork", "--monotonic", "100000"]
        run(*shifted, "tracectl", "record", "-o", "t", *TICK, "./puppet", input="tick 1\n")
        entry, leaving = Trace("t").events
        self.assertTrue(0 < entry["time"] < leaving["time"] < 300e9, entry)

    def test_a_recorder_that_can_start_no_thread(self):
        shutil.rmtree("t", ignore_errors=True)
        no_threads = ["strace", "-o", "/dev/null", "-e", "inject=clone3:error=EAGAIN"]
        no_threads += ["-E", "LSAN_OPTIONS=detect_leaks=0"]  # LeakSanitizer cannot work under it.
        run(*no_threads, "tracectl", "record", "-o", "t", *TICK, "./puppet", input="tick 1\n")
        self.assertEqual(Trace("t").values("puppet:tick:return", "retval"), [0])

    def test_from_the_start_with_children_and_exec(self):
        script = "fork 1\nvfork 2\nexec ./puppet\ntick 1\nthread-exec ./puppet\ntick 1\nexit 3\n"
        environment = {**os.environ, "PUPPET_EARLY": "1"}
        done, trace = record(*TICK, "sh", "-c", "./puppet", input=script, status=3, env=environment)
        forked, vforked, pid, _ = map(int, done.stdout.split())
        start, tick = (pid, "constructor", -1), (pid, "main", 0)
        children = [(forked, "child", 1), (vforked, "child", 2)]
        self.assertEqual(calls(trace), [start, *children, start, tick, start, tick])
        self.assertEqual(trace.values("puppet:tick:return", "retval"), [-2, 2, 4, -2, 0, -2, 0])
        codes = {process["pid"]: process.get("exit_code") for process in trace.info["processes"]}
        self.assertEqual([codes[forked], codes[vforked], codes[pid]], [2, 4, 3])

    def test_many_children_at_once(self):
        script = "for i in $(seq 40); do echo tick 3 | ./puppet & done; wait"
        done, trace = record(*TICK, "sh", "-c", script)
        expected = [(int(pid), "main", n) for pid in done.stdout.split() for n in range(3)]
        self.assertEqual((len(expected), sorted(calls(trace))), (120, sorted(expected)))

    def test_signals_and_job_control_work_as_ever(self):
        with launch(*TICK, "./puppet") as recorder:
            self.assertEqual(recorder.ask("signal"), str(int(signal.SIGUSR1)))
            pid = int(recorder.ask("tick 1"))
            os.kill(pid, signal.SIGSTOP)
            wait_until(lambda: Path(f"/proc/{pid}/stat").read_text().split()[2] in "Tt")
            os.kill(pid, signal.SIGCONT)
            recorder.ask("tick 1")
            os.kill(pid, signal.SIGTERM)
            recorder.finish(status=128 + signal.SIGTERM)
        self.assertEqual(Trace("t").counts[ENTRY], 2)

    def test_another_process_of_the_same_file_is_left_alone(self):
        with Process("./puppet") as other, launch(*TICK, "./puppet") as recorder:
            pid = int(recorder.ask("tick 1"))
            other.ask("tick 5")
            self.assertTrue(is_probed(pid, "puppet"))
            self.assertFalse(is_probed(other.pid, "puppet"))
            recorder.finish()
        self.assertEqual(calls(Trace("t")), [(pid, "main", 0)])

    def test_a_library_that_is_loaded_later(self):
        for name in ("libplugin", "plugin", "lib/libplugin.so.1"):
            _, trace = record(
                *probes(f"{name}:plugin_*"), "./puppet", input="load lib/libplugin.so.1\n"
            )
            self.assertEqual(trace.values("libplugin:plugin_work:entry", "n"), [1, 7])
        done, _ = record(*probes("libplugin:plugin_work"), "./puppet", input="")
        self.assertIn("libplugin was never loaded", done.stderr)

    def test_a_library_that_is_loaded_with_signals_blocked(self):
        with launch(*probes("libplugin:plugin_work"), "./puppet") as recorder:
            pid = int(recorder.ask("block"))
            recorder.ask("load lib/libplugin.so.1")
            wait_until(lambda: is_probed(pid, "lib/libplugin.so.1"))
            recorder.ask("load lib/libplugin.so.1")
            errors = recorder.finish()
        self.assertIn("libplugin.so.1 was probed a moment after it was loaded", errors)
        self.assertEqual(Trace("t").values("libplugin:plugin_work:entry", "n")[-1], 7)

    def test_a_file_that_is_replaced_or_overwritten(self):
        build("other", "gcc", "-g", "-O0", "-pthread", "puppet.c")
        shutil.copy("puppet", "changing")
        steps = ["true", "cp other new && mv new changing", "cp puppet changing"]
        script = "; ".join(f"{step}; echo tick 1 | ./changing" for step in steps)
        done, trace = record(*probes("./changing:tick"), "sh", "-ec", script)
        pids = [event["pid"] for event in trace.events if event["name"] == "changing:tick:entry"]
        self.assertEqual((len(pids), pids), (3, list(map(int, done.stdout.split()))))
        self.assertIn("changing has been written to", done.stderr)

    def test_a_debugger_as_the_command(self):
        done, trace = record(*TICK, "strace", "-o", "/dev/null", "./puppet", input="tick 1\n")
        self.assertIn("the children of strace are not probed, because it uses ptrace", done.stderr)
        self.assertRegex(done.stdout, r"^\d+\n$")

    def test_perf_events_give_the_same(self):
        environment = {**os.environ, "WEFT_ATTACH": "perf"}
        _, trace = record(*TICK, "./puppet", input="vfork 1\nthreads 2\n", env=environment)
        self.assertEqual(sorted(n for _, _, n in calls(trace)), [0, 0, 0, 1, 1, 1, 1])
        self.assertEqual(trace.counts["puppet:tick:return"], 7)


class FullBuffers(unittest.TestCase):
    def test_a_command_waits(self):
        words = ["--buffer-size", "64K", "--block-timeout", "100s", "-e", "*:entry", *TICK]
        _, trace = record(*words, "./puppet", input="threads 5000\n")
        self.assertEqual((len(trace.events), trace.lost), (15000, 0))

    def test_but_not_for_ever_and_loss_is_counted(self):
        for policy in (["--block-timeout", "50ms"], ["--discard"]):
            with launch("--buffer-size", "64K", *policy, *TICK, "./puppet") as recorder:
                recorder.ask("tick 1")
                recorder.signal(signal.SIGSTOP)
                wait_until(lambda: is_stopped(recorder.pid))
                recorder.ask("threads 1000")
                recorder.signal(signal.SIGCONT)
                trace = Trace("t", recorder.finish())
            self.assertGreater(trace.lost, 0)
            self.assertEqual(len(trace.events) + trace.lost, 6002)

    def test_overwrite_keeps_the_newest(self):
        with launch(
            "--overwrite", "--buffer-size", "64K", "-e", "*:entry", *TICK, "./puppet"
        ) as recorder:
            for _ in range(40):
                recorder.ask("tick 200")
            trace = Trace("t", recorder.finish())
        self.assertGreater(trace.lost, 0)
        self.assertEqual(len(trace.events) + trace.lost, 8000)


class RunningProcesses(unittest.TestCase):
    def test_threads_and_the_end(self):
        with Process("./puppet") as puppet:
            puppet.ask("tick 9")
            with Recorder(puppet, "puppet", *probes("puppet:tick")) as recorder:
                puppet.ask("threads 10")
                trace = recorder.trace(signal.SIGINT)
            self.assertFalse(is_probed(puppet.pid, "puppet"))
        self.assertEqual(len({event["tid"] for event in trace.events}), 3)
        self.assertEqual(len(trace.events), 60)
        self.assertIn("worker", run("tracectl", "tree", "t").stdout)

    def test_a_file_that_it_has_not_loaded(self):
        with Process("./puppet") as puppet:
            words = ["-p", puppet.pid, "--duration", "1ms"]
            done, _ = record(*words, *probes("lib/libplugin.so.1:plugin_work"))
        self.assertRegex(done.stderr, r"has not loaded \S+libplugin.so.1; it will be probed if")

    def test_a_deleted_file(self):
        shutil.copy("puppet", "gone")
        with Process("./gone") as puppet:
            puppet.ask("tick 0")
            os.remove("gone")
            with Recorder(puppet, "puppet", *probes("./gone:tick"), mapped="gone") as recorder:
                puppet.ask("tick 2")
                puppet.finish()
                self.assertEqual(recorder.trace().values("gone:tick:entry", "n"), [0, 1])

    def test_other_mount_and_pid_namespaces(self):
        os.makedirs("inside", exist_ok=True)
        hidden = Path("inside/hidden").resolve()
        script = f"mount -t tmpfs none inside && cp puppet {hidden} && exec {hidden}"
        with Process("unshare", "-mpf", "--kill-child", "sh", "-c", script) as outer:
            self.assertEqual(outer.ask("tick 0"), "1")
            outer.pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
            with Recorder(outer, "puppet", *probes(f"{hidden}:tick"), mapped="hidden") as recorder:
                outer.ask("tick 1")
                events = recorder.trace(signal.SIGINT).events
        self.assertEqual([(event["pid"], event["tid"]) for event in events], [(1, 1)] * 2)

    def test_the_recorder_in_a_pid_namespace(self):
        words = ["unshare", "-pf", "--mount-proc", "tracectl", "record", "-o", "t", *TICK]
        done = run(*words, "./puppet", input="fork 4\n")
        self.assertEqual(calls(Trace("t")), [(int(done.stdout), "child", 4)])

    def test_all_processes_of_a_copy(self):
        shutil.copy("puppet", "copy")
        with Process("./copy") as first:
            first.ask("tick 0")
            with launch("--all-processes", *probes("./copy:tick")) as recorder:
                wait_until(lambda: is_probed(first.pid, "copy"))
                self.assertNotIn(
                    "cannot be", run("tracectl", "list", "./copy", "-e", "tick").stdout
                )
                first.ask("tick 1")
                second = int(run("./copy", input="tick 2\n").stdout)
                trace = Trace("t", recorder.finish(signal.SIGINT))
        self.assertEqual(trace.values("copy:tick:entry", "n", first.pid), [0])
        self.assertEqual(trace.values("copy:tick:entry", "n", second), [0, 1])


class Deaths(unittest.TestCase):
    def test_a_killed_recorder_leaves_nothing(self):
        with launch(*TICK, "./puppet") as recorder:
            pid = int(recorder.ask("tick 1"))
            recorder.signal(signal.SIGKILL)
            recorder.popen.wait()
            wait_until(lambda: not is_probed(pid, "puppet"))
            wait_until(lambda: "TracerPid:\t0" in Path(f"/proc/{pid}/status").read_text())
            self.assertNotEqual(recorder.ask("fork 1"), "")
            self.assertEqual(recorder.ask("tick 100"), str(pid))

    def test_a_killed_gate_is_reported(self):
        with launch(*TICK, "./puppet") as recorder:
            recorder.ask("tick 1")
            os.kill(gate_of(recorder), signal.SIGKILL)
            self.assertIn("weft-gate has been killed", recorder.popen.stderr.readline())
            recorder.ask("tick 1")
            recorder.finish()
        self.assertEqual(Trace("t").counts[ENTRY], 2)

    def test_a_process_that_has_exited(self):
        record(*TICK, "./puppet", input="tick 1\n")
        with Process("./puppet") as puppet:
            puppet.send("exit 0")
            os.waitid(os.P_PID, puppet.pid, os.WEXITED | os.WNOWAIT)
            self.assertIn(
                "exited before the probes were in place", refusal(*TICK, "-p", puppet.pid)
            )
        self.assertEqual(len(Trace("t").events), 2)

    def test_no_privilege(self):
        own = os.open(shutil.which("tracectl"), os.O_RDONLY)
        nobody = [*AS_NOBODY, f"/proc/self/fd/{own}"]
        done = run(
            *nobody, "record", "--probe", "libc:malloc", "/bin/true", status=1, pass_fds=[own]
        )
        self.assertRegex(done.stderr, "needs the privilege to load BPF programs: run it as root")
        findings = run(*nobody, "doctor", status=None, pass_fds=[own]).stdout
        self.assertRegex(findings, r"missing +privileges .*\n +fix: run it as root")


main()
