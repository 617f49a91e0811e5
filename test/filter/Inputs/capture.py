import json
import re
import unittest

from expressions import Expressions
from recording import record, run

INTEGERS = "id s8 u32 s64 state pair.low pair.high order.count order.flag order.level".split()
INTEGERS += "order.sizes[2] order.extra items[0] items[2] items.size spare huge wait".split()
INTEGERS += "name.size name[1] view.size order.owner.size order.owner[0] order.code[2]".split()
REALS = "f64 f64 pair.ratio order.weight wide half".split()
TEXTS = "name view order.owner order.code".split()


def ids(*options):
    lines = run("tracectl", "print", "--json", *options).stdout.splitlines()
    fields = [json.loads(line)["fields"] for line in lines]
    return [one["id"] for one in fields if "id" in one]


def captured(text, habit="pointers", *options, program="./values"):
    done = run("tracectl", "record", "-f", text, *options, program, habit)
    return ids(), int(re.search(r"(\d+) lost", done.stderr)[1])


class Capture(unittest.TestCase):
    def test_it_takes_what_the_readers_filter_takes(self):
        make = Expressions(1, INTEGERS, REALS, TEXTS)
        fixed = ['state == "kBusy"', 'state != "k*e"', "spare == nullptr", "name != nullptr"]
        fixed += ["order.extra == nullptr", "name[0] == 'r'", "order.sizes.size == 3 && id < 9"]
        fixed += [f"{n}(f64 {o} {c})" for n in ("", "!") for o in ("<", ">=") for c in (0, -1.5, 1)]
        partial = 0
        for program, habit in (("./values", "mixed"), ("./values.libc++", "threaded")):
            run("tracectl", "record", "-o", "all", "-e", "take:entry", program, habit)
            for text in fixed + [make.filter() for _ in range(80)]:
                expected = ids("all", "--filter", text)
                found = captured(text, habit, "-e", "take:entry", program=program)
                self.assertEqual(found, (expected, 0), text)
                partial += 0 < len(expected) < 150
        self.assertGreater(partial, 120)

    def test_it_follows_pointers_that_the_event_does_not(self):
        for text in (
            "request->id == 7",
            'request->order->owner == "ada" && request.order.count > 4',
            'buffer == "hel*"',
            "buffer[1] == 'e'",
            "request[0].id == 7",
        ):
            self.assertEqual(captured(text), ([1], 0), text)
        self.assertEqual(captured("request == nullptr"), ([2], 0))
        self.assertEqual(captured("request != 0"), ([1, 3], 0))

    def test_a_bad_pointer_rejects_the_event_and_does_no_harm(self):
        self.assertEqual(captured("request->id != 0"), ([1], 0))
        self.assertEqual(captured('buffer != "z"'), ([1], 0))
        self.assertEqual(captured('text == "xxx*"'), ([1, 3, 4], 0))
        self.assertEqual(captured('text == "xxxxxx"'), ([], 0))

    def test_it_sees_more_than_the_event_holds(self):
        self.assertEqual(captured('text == "*end"'), ([1, 4], 0))
        self.assertEqual(captured("many[2999] == 9 && text.size == 5003"), ([4], 0))
        self.assertEqual(captured("many[3000] == 0"), ([], 0))

    def test_what_cannot_be_decided_is_lost(self):
        options = ["-e", "serve:entry"]
        self.assertEqual(captured('text == "yes"', "sandboxed", *options), ([1], 1))
        self.assertEqual(captured('id < 3 && text == "yes"', "sandboxed", *options), ([1], 0))
        self.assertEqual(captured("$ctx.vuid >= 0", "sandboxed", *options), ([], 3))

    def test_filtered_is_not_lost_even_in_a_small_buffer(self):
        options = ["--overwrite", "--buffer-size", "32K"]
        _, trace = record("trace", *options, "-f", "id == 3 && s8 != 99", "./values", "mixed")
        self.assertEqual([e["name"] for e in trace.events], ["app:take:entry", "app:take:return"])
        self.assertEqual(trace.lost, 0)

    def test_a_mistake_is_shown_and_nothing_is_run(self):
        done = run("tracectl", "record", "-o", "none", "-f", "id = 3", "touch", "ran", status=1)
        self.assertEqual(done.stderr.splitlines()[1:], ["weft:   id = 3", "weft:      ^"])
        run("test", "!", "-e", "none", "-a", "!", "-e", "ran")

    def test_what_can_never_match_gets_a_warning(self):
        for text, warning in (
            ("idd == 1", "no selected event has a field 'idd'"),
            ("request->pin == 1234", "'request.pin' is secret"),
            ("request->idd == 1", "'request' has no member 'idd'"),
            ('state == "kBsy"', "no value of 'state'"),
            ("$ctx.prio == 1", "Weft has no context 'prio'"),
            ("id == 1 && retval == 1", "no one event has all these fields"),
        ):
            errors = run("tracectl", "record", "-f", text, "./values", "pointers").stderr
            self.assertIn(warning, errors)
            self.assertIn("^", errors)
            self.assertRegex(errors, "0 events, 0 lost.*no event passed the filter")
        errors = run("tracectl", "record", "-f", "request->id == 7", "./values", "pointers").stderr
        self.assertEqual(len(errors.splitlines()), 1, errors)


unittest.main()
