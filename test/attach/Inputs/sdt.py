"""SDT probes that others have put into programs."""

import os
import unittest

from attaching import UNAVAILABLE, build, events, main, probes, record, refusal
from recording import run


class Sdt(unittest.TestCase):
    def test_every_operand(self):
        for flags, way in [(["-pie"], ""), (["-no-pie", "-fuse-ld=gold"], "perf")]:
            program = build("operands", "gcc", "-O2", *flags, "operands.c")
            environment = {**os.environ, "WEFT_ATTACH": way}
            done, trace = record(*probes("sdt:./operands:test:*"), program, env=environment)
            values = {name: list(fields.values()) for name, fields in events(trace)}
            self.assertEqual(values["registers"], [-5, 2**32 - 5, -5, 0x12, 0x1234, -5, 5, -16])
            self.assertEqual(values["memory"], [42, 11, 11, 13, str(11 << 64 | 10)])
            self.assertEqual(values["symbols"], [10, 12, 13, 77])
            self.assertEqual(values["reals"], [2.5, 2.5, UNAVAILABLE])
            self.assertEqual(values["broken"], [UNAVAILABLE, UNAVAILABLE, 0x1234])
            self.assertEqual(values["many"], list(range(1, 15)))
            self.assertEqual([values[f"folded{i}"][0] for i in range(1, 6)], [1, 2, 3, 4, 5])
            self.assertEqual(values["moved"], [0x1234])
            self.assertEqual((values["none"], values["guarded"][1]), ([], 11))
            self.assertEqual((done.stdout, run(program).stdout), ("1\n", "0\n"))
            self.assertIn("arg3 is %xmm0, a floating-point register", done.stderr)
        self.assertIn(
            "did you mean test:memory", refusal(*probes("sdt:operands:test:memry"), program)
        )
        self.assertRegex(
            run("tracectl", "list", program).stdout, r"sdt:test:guarded .*\[semaphore\]"
        )

    def test_a_semaphore_in_a_page_that_is_mapped_twice(self):
        for linker in ("lld", "mold"):
            program = build(linker, "gcc", "-O2", f"-fuse-ld={linker}", "operands.c")
            spec = probes(f"sdt:{program}:test:guarded")
            done, trace = record(*spec, "sh", "-c", f"{program}; exec {program}")
            # The kernel counts each mapping of the probe's page.
            self.assertRegex(done.stdout, r"^[1-4]\n[1-4]\n$")
            self.assertEqual(trace.values("test:guarded", "arg2"), [11, 11])
        done, _ = record("--all-processes", *probes("sdt:./lld:test:guarded"), "true")
        self.assertIn("miss the SDT probes that test a semaphore", done.stderr)

    def test_python(self):
        typed = "function__*(const char *file, const char *name, int line)"
        words = [*probes(f"sdt:/usr/bin/python3:python:{typed}"), "/usr/bin/python3", "-Sc"]
        _, trace = record(*words, "def marked(): pass\nlist(marked() for _ in range(3))")
        marked = ("function__return", {"file": "<string>", "name": "marked", "line": 1})
        self.assertEqual(events(trace).count(marked), 3)
        # Python 3.11 passes this probe for few calls, as gdb sees too.
        self.assertIn("<genexpr>", trace.values("python:function__entry", "name"))


main()
