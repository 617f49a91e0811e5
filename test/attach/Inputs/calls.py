"""Calls and their values: however they end, and beside compiled-in probes."""

import json
import os
import re
import unittest

from attaching import UNAVAILABLE, build, events, main, probes, record
from recording import run


def tree(*words):
    lines = run("tracectl", "tree", "t", *words).stdout.splitlines()
    return [re.sub(r"0x[0-9a-f]+", "ADDRESS", line[22:]) for line in lines if "TOTAL" not in line]


def without_addresses(trace):
    return re.sub(r"0x[0-9a-f]{8,}", "ADDRESS", json.dumps(events(trace), indent=1)).splitlines()


class Exits(unittest.TestCase):
    def check(self, *flags):
        program = build("shapes", *flags, "-g", "-pthread", "shapes.cpp")
        done, trace = record(*probes("shapes:work::*", "shapes:flow::*"), program)
        self.assertEqual(done.stdout, run(program).stdout)
        for name, entries, returns in [
            ("Catch", 120, 120),
            ("Through", 120, 80),
            ("Check", 120, 80),
        ]:
            counts = [trace.counts[f"shapes:work::{name}:{end}"] for end in ("entry", "return")]
            self.assertEqual(counts, [entries, returns], name)
        total = sum(trace.values("shapes:work::Catch:return", "retval"))
        self.assertEqual(total, sum(map(int, done.stdout.split()[:4])))
        self.assertEqual(
            tree("-e", "flow::*"),
            [
                "flow::Jump(value=1)  [left without returning]",
                "flow::Tail(n=1) = 10",
                "└─ flow::Last(n=2) = 10",
                "flow::Indirect(callee=ADDRESS, n=1) = 15",
                "└─ flow::Last(n=3) = 15",
                "flow::Maybe(n=0) = 7",
                "flow::Maybe(n=1) = 5",
                "└─ flow::Last(n=1) = 5",
                "flow::Switch(n=1, m=6) = 42",
                "flow::Spin(left=ADDRESS)",
                "flow::Empty()",
            ],
        )

    def test_gcc(self):
        self.check("g++", "-O2", "-fcf-protection")

    def test_clang_for_size(self):
        self.check("clang++", "-Os")

    def test_unoptimised(self):
        self.check("clang++", "-O0")


class Values(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        program = build(
            "compiled", "weft-c++", "-std=c++20", "-fplugin-arg-weft-calls=none", "values.cpp"
        )
        cls.expected = without_addresses(record("-e", "shown::*", program)[1])
        assert '"untouched": "untouched"' in "".join(cls.expected)

    def check(self, *flags):
        program = build("plain", *flags, "-std=c++20", "values.cpp")
        self.assertEqual(
            without_addresses(record(*probes("plain:shown::*"), program)[1]), self.expected
        )

    def test_gcc(self):
        self.check("g++", "-g", "-O1", "-fno-ipa-sra", "-fno-ipa-cp")

    def test_clang(self):
        self.check("clang++", "-g", "-fstandalone-debug", "-gdwarf-4")

    def test_libcxx(self):
        self.check("clang++", "-g", "-stdlib=libc++")


@unittest.skipUnless(os.uname().machine == "x86_64", "it has a convention of x86-64")
class OddCode(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.programs = [
            build(compiler + level, compiler, level, "-g", "odd_code.c")
            for compiler in ("gcc", "clang")
            for level in ("-O0", "-O2")
        ]

    def traced(self, program, *what):
        specs = [one.replace("FILE", program) for one in what]
        return events(record(*probes(*specs), program)[1])

    def test_another_convention(self):
        for program in self.programs:
            found = self.traced(program, "FILE:windows")[0][1]
            for name, value in {"a": 1, "b": 2, "c": ord("c"), "d": "d", "e": 5}.items():
                self.assertIn(
                    found[name], [value] + [UNAVAILABLE] * (program == "./clang-O2"), program
                )

    def test_an_alignment_that_is_in_doubt(self):
        for program in self.programs:
            outer = self.traced(program, "FILE:padded")[0][1]["outer"]
            right = [(4, 6)] + [(UNAVAILABLE, UNAVAILABLE)] * (program == "./clang-O2")
            self.assertIn((outer["first"], outer["last"]), right, program)

    def test_sdt_probes_are_within_the_call(self):
        inside = ("inside", {"arg1": 6})
        for program in self.programs:
            self.assertEqual(
                self.traced(program, "FILE:marked", "sdt:FILE:odd:*"),
                [("marked:entry", {"n": 6}), inside, inside, ("marked:return", {})],
            )

    def test_a_cold_part_that_only_a_table_leads_to(self):
        self.assertIn("choose.cold", run("nm", "gcc-O2").stdout)
        self.assertEqual(
            self.traced("./gcc-O2", "FILE:choose"),
            [("choose:entry", {"n": 3}), ("choose:return", {"retval": 42})],
        )

    def test_a_prototype_of_what_the_optimiser_has_changed(self):
        found = self.traced("./clang-O2", "FILE:short*", "FILE:void shortened(long a, long b)")
        self.assertEqual(found[0], ("shortened:entry", {"a": UNAVAILABLE, "b": 7}))


class BesideCompiledProbes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        build("libplugin.so", "gcc", "-g", "-O1", "-shared", "-fPIC", "plugin.c")
        build("mixed", "weft-cc", "-g", "-fplugin-arg-weft-calls=none", "-pthread", "puppet.c")

    def test_one_tree(self):
        words = [*probes("./libplugin.so:plugin_work", "libc:atol", "mixed:tick"), "./mixed"]
        _, trace = record(*words, input="load ./libplugin.so\ntick 1\n")
        self.assertEqual(len(trace.info["processes"]), 1)
        self.assertEqual(
            tree("-x", "start"),
            [
                "main() = 0",
                '├─ atol(nptr="./libplugin.so")  [ended in an untraced tail call]',
                "├─ plugin_work(n=1) = 1",
                "├─ plugin_work(n=7) = 8",
                '├─ atol(nptr="1")  [ended in an untraced tail call]',
                '└─ tick(n=0, who="main") = 0',
                '   └─ tick(n=0, who="main") = 0',
            ],
        )
        slowest = run("tracectl", "slowest", "t", "-e", "plugin_work").stdout
        self.assertRegex(slowest, r"plugin_work\(n=7\)[^$]*main")

    def test_filters_take_whole_calls(self):
        build("puppet", "gcc", "-g", "-pthread", "puppet.c")
        words = [*probes("puppet:tick"), "./puppet"]
        _, trace = record("-f", 'n >= 8 && who == "ma*"', *words, input="tick 10\nthreads 10\n")
        self.assertEqual(
            [fields.get("n", fields.get("retval")) for _, fields in events(trace)], [8, 16, 9, 18]
        )
        _, trace = record("-f", "n == 2", "-e", "*:return", *words, input="tick 10\n")
        self.assertEqual(events(trace), [("tick:return", {"retval": 4})])
        _, trace = record(
            "-f", f"retval == 6 && $ctx.vuid == {os.getuid()}", *words, input="tick 10\n"
        )
        self.assertEqual(events(trace), [("tick:return", {"retval": 6})])
        done, _ = record("-f", "whom == 1", *words, input="tick 1\n")
        self.assertRegex(done.stderr, "whom[^$]*no event passed the filter")

    def test_stacks_without_frame_pointers(self):
        build("bare", "g++", "-g", "-O2", "-fomit-frame-pointer", "-pthread", "shapes.cpp")
        words = ["-t", "callstack-user,procname,vuid", *probes("bare:work::Check"), "./bare"]
        found = record(*words)[1].events
        self.assertEqual(len(found), 200)
        for event in found:
            names = [frame.get("function", "") for frame in event["context"]["callstack_user"]]
            self.assertRegex(
                " ".join(names), "^work::Check.* work::Through.* work::Catch.* start_thread"
            )
            self.assertEqual(event["context"]["procname"], "bare")

    def test_secrets(self):
        build("secrets", "weft-c++", "-g", "secrets.cpp")
        words = ["--deref", "all", "-e", "secrets:*", *probes("secrets:*Token", "secrets:Unprobed")]
        _, trace = record(*words, *probes("secrets:Login"), "./secrets")
        secret = "<secret>"
        fields = [fields for _, fields in events(trace)]
        self.assertRegex(fields[4].pop("pointer"), "^0x")
        self.assertEqual(
            fields,
            [
                {"user": "ada", "password": secret},
                {"retval": 201},
                {"account": {"id": 5, "pin": secret}},
                {"retval": secret},
                {"shown": 1, "key": secret, "account": secret},
                {},
                {"shown": 0},
                {"retval": secret},
            ],
        )
        typed = probes("secrets:Login(char *a, char *b)", "secrets:long Unprobed(int a, long b)")
        _, trace = record("-e", "secrets:*", *typed, "./secrets")
        self.assertEqual(len(trace.events), 4)
        self.assertNotIn("7070707", json.dumps(trace.events))

    def test_floating_point_registers(self):
        with open("real.c", "w") as source:
            source.write("volatile double sum; __attribute__((noinline)) int add(int n, double x)")
            source.write(
                "{ sum += n * x; return n; } int main(int n) { return add(n, n + .5) - 1; }"
            )
        done, trace = record(*probes("real:add"), build("real", "gcc", "-g", "-O1", "real.c"))
        self.assertEqual(events(trace)[0][1], {"n": 1, "x": UNAVAILABLE})
        self.assertIn(
            "real:add: x is in floating-point registers, which BPF cannot read", done.stderr
        )
        _, trace = record(*probes("real:add"), build("real", "gcc", "-g", "real.c"))
        self.assertEqual(events(trace)[0][1], {"n": 1, "x": 1.5})


main()
