import json
import os
import unittest

from recording import record, run

IDS = "vuid veuid vsuid vgid vegid vsgid".split()
NAMESPACES = [f"{name}_ns" for name in "cgroup ipc mnt net pid time user uts".split()]
ALL = ",".join(["procname", "pthread_id", "vpid", "vtid", "cpu_id", *IDS, *NAMESPACES])


def steps(*options):
    return record("trace", "-e", "test:step", *options, "./identities")[1].values(
        "test:step", "step"
    )


def steps_read(text):
    done = run("tracectl", "print", "trace", "--json", "--filter", text)
    return [json.loads(line)["fields"]["step"] for line in done.stdout.splitlines()], done.stderr


class Identities(unittest.TestCase):
    def test_each_is_what_the_kernel_says_just_then(self):
        done, trace = record("trace", "-e", "test:step", "-t", ALL, "./identities")
        truths = [json.loads(line) for line in done.stdout.splitlines()]
        self.assertEqual([event["context"] for event in trace.events], truths)
        self.assertGreaterEqual(len(truths), 9 if os.geteuid() == 0 else 6)

        for line, truth in zip(run("babeltrace2", "trace").stdout.splitlines(), truths):
            for name, value in truth.items():
                self.assertRegex(line, f" {name} = {json.dumps(value or 0)}[, ]")
        self.assertRegex(
            run("tracectl", "print", "trace").stdout,
            r'step="named thread"  \{procname="worker-1", pthread_id=0x\w+, vuid=\d+, ',
        )

    def test_a_filter_needs_no_recorded_context(self):
        self.assertEqual(steps("-f", '$ctx.procname == "worker-*"'), ["named thread"])
        self.assertEqual(steps("-f", "$ctx.vtid != $ctx.vpid"), ["new thread", "named thread"])
        self.assertEqual(steps("-f", "$ctx.vtid == 0 || $ctx.cpu_id < 0 || $ctx.ip == 0"), [])
        if os.geteuid() == 0:
            self.assertEqual(steps("-f", "$ctx.veuid == 2 && $ctx.vsgid == 6"), ["other user"])

    def test_readers_filter_by_what_was_recorded(self):
        steps("-t", "procname", "-t", "vuid")
        self.assertEqual(steps_read('$ctx.procname == "worker-1"'), (["named thread"], ""))
        self.assertEqual(steps_read(f'$ctx.vuid == {os.getuid()} && step == "start"')[0], ["start"])
        self.assertIn("record with -t net_ns", steps_read("$ctx.net_ns != 0")[1])

    def test_calls_show_their_contexts(self):
        record("trace", "-e", "work", "-e", "main", "-t", "procname", "./identities")
        self.assertRegex(
            run("tracectl", "tree", "trace").stdout, r'main\(\) = 0  \{procname="identities"\}'
        )
        slowest = json.loads(run("tracectl", "slowest", "trace", "--json", "-e", "work").stdout)
        self.assertEqual(slowest["context"], {"procname": "fifteen letters"})

    def test_one_that_is_lacking_is_refused_by_name(self):
        for name, why in (
            ("perf:thread:cycles", "no performance counters"),
            ("uid", "use vuid"),
            ("procnam", "there are vpid, vtid"),
        ):
            errors = run("tracectl", "record", "-t", name, "true", status=None).stderr
            self.assertIn(f"'{name}'", errors)
            self.assertIn(why, errors)
        errors = run("tracectl", "record", "-t", "callstack-kernel", "./identities").stderr
        self.assertIn("only attached probes (--probe) have the context callstack-kernel", errors)


unittest.main()
