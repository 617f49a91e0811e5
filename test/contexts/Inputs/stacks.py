import os
import re
import sys
import unittest
from pathlib import Path

from recording import record, run

INPUTS = Path(sys.argv.pop())
SOURCE = INPUTS / "stacks.cpp"
# Each function of the plain stack, with its line.
PLAIN = [
    (found[1], number)
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (found := re.search(r"// at (.*)", line))
]


def build(name, *flags):
    run("weft-c++", "-std=c++20", "-pthread", *flags, SOURCE, "-o", name)
    return f"./{name}"


def events_of(*words):
    _, trace = record("trace", "-e", "test:here", "-t", "callstack-user", *words)
    assert trace.lost == 0
    return trace.events


def names(event):
    return [frame.get("function") for frame in event["context"]["callstack_user"]]


def places(event):
    return [(f.get("function"), f.get("line")) for f in event["context"]["callstack_user"]]


class Stacks(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        build("stacks", "-O2", "-g", "-fomit-frame-pointer")
        run("clang", "-O2", "-g", "-shared", "-fPIC", INPUTS / "plain_library.c", "-o", "plain.so")

    def assert_whole(self, event, *wanted):
        self.assertNotIn("incomplete", event, names(event))
        self.assertEqual([name for name in names(event) if name in wanted], list(wanted))

    def test_names_and_lines_however_it_was_built(self):
        for program in (
            "./stacks",
            build("unoptimised", "-O0", "-gdwarf-4", "-no-pie"),
            build("split", "-O2", "-g", "-gsplit-dwarf", "-fuse-ld=lld"),
            build("static", "-O2", "-g", "-static"),
        ):
            (event,) = events_of(program, "plain")
            self.assertEqual(places(event)[:4], PLAIN, program)
            self.assert_whole(event, "main", "_start")
            self.assertEqual(event["context"]["callstack_user"][0]["file"], str(SOURCE))

    def test_without_debug_information(self):
        (event,) = events_of(build("bare", "-O2"), "plain")
        self.assertEqual(
            places(event)[:3], [("leaf", None), ("shop::Serve<int>", None), ("main", None)]
        )
        run("strip", "bare")
        (event,) = events_of("./bare", "plain")
        self.assertEqual(names(event)[:3], [None] * 3)
        self.assert_whole(event)

    def test_a_separate_debug_file(self):
        run("objcopy", "--only-keep-debug", "stacks", "stacks.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=stacks.debug", "stacks", "linked")
        self.assertEqual(places(events_of("./linked", "plain")[0])[:4], PLAIN)

    def test_an_entry_has_the_line_of_its_function(self):
        _, trace = record("trace", "-e", "leaf:entry", "-t", "callstack-user", "./stacks", "plain")
        self.assertEqual(places(trace.events[0])[:4], [("leaf", PLAIN[0][1] - 1), *PLAIN[1:]])

    def test_the_first_frame_is_the_ip(self):
        (event,) = events_of("-t", "ip", "./stacks", "plain")
        self.assertEqual(event["context"]["ip"], event["context"]["callstack_user"][0]["address"])

    def test_through_code_that_is_not_traced(self):
        self.assert_whole(events_of("./stacks", "sort")[0], "leaf", "compare", "main")
        self.assert_whole(events_of("./stacks", "signal")[0], "leaf", "on_signal", "main")
        self.assert_whole(events_of("./stacks", "library")[0], "leaf", "call_back", "main")

    def test_other_stacks(self):
        self.assert_whole(events_of("./stacks", "thread")[0], "leaf", "on_thread")
        self.assertEqual(names(events_of("./stacks", "fiber")[0])[:2], ["leaf", "on_fiber"])

    def test_a_deep_stack_is_cut_and_says_so(self):
        (event,) = events_of("./stacks", "deep")
        self.assertEqual(event["incomplete"], {"$ctx.callstack_user": "cut"})
        self.assertEqual(set(names(event)[1:]), {"descend"})
        self.assertGreater(len(names(event)), 14)
        self.assertIn("further callers are unknown", run("tracectl", "print", "trace").stdout)

    def test_every_event_of_many_in_a_small_buffer(self):
        events = events_of("--buffer-size", "64K", "./stacks", "often")
        self.assertEqual(
            [names(e).count("descend") for e in events], [i % 8 + 1 for i in range(3000)]
        )

    def test_after_the_process_and_its_file_have_gone(self):
        script = "cp stacks gone && ./gone plain && rm gone"
        self.assertEqual(places(events_of("--overwrite", "sh", "-c", script)[0])[:4], PLAIN)

    @unittest.skipUnless(os.geteuid() == 0, "needs root")
    def test_in_another_mount_namespace(self):
        os.makedirs("inside", exist_ok=True)
        script = "mount -t tmpfs none inside && cp stacks inside/own && inside/own plain"
        (event,) = events_of("--overwrite", "unshare", "--mount", "sh", "-c", script)
        self.assertEqual(places(event)[:4], PLAIN)

    def test_every_reader_shows_it(self):
        record("trace", "-t", "callstack-user", "-t", "procname", "./stacks", "plain")
        line = PLAIN[2][1]
        for command in (["print"], ["slowest", "-e", "leaf"]):
            text = run("tracectl", *command, "trace").stdout
            self.assertIn(f"at shop::Serve<int> ({SOURCE}:{line})", text)
        text = run("babeltrace2", "trace").stdout
        self.assertIn(f'function = "shop::Serve<int>", file = "{SOURCE}", line = {line}', text)
        self.assertRegex(text, r'callstack_user = \{ cut = 0, .* n = 1, text = "marked" \}')
        self.assertIn("leaf(n=1) = 0", run("tracectl", "tree", "trace").stdout)
        run("tracectl", "export", "--format", "perfetto", "-o", "trace.pftrace", "trace")

    def test_with_only_the_slow_calls_kept(self):
        (event,) = events_of("--min-duration", "1ns", "-e", "main:return", "./stacks", "plain")[:1]
        self.assertEqual(places(event)[:4], PLAIN)


unittest.main()
