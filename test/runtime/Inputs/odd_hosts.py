import os
import unittest

from recording import record, run

WITHOUT_RSEQ = {**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}


def trace_of(habit, *events, **options):
    selected = [word for event in events for word in ("-e", event)]
    return record("trace", *selected, "./host", habit, **options)


class OddHosts(unittest.TestCase):
    def test_a_handler_forks_in_the_middle_of_an_event(self):
        for environment in (os.environ, WITHOUT_RSEQ):
            done, trace = trace_of("fork-in-handler", "work:entry", env=environment)
            pid, count = map(int, done.stdout.split())
            self.assertEqual(trace.values("app:work:entry", "n", pid), list(range(count)))
            self.assertEqual(trace.lost, 0)

    def test_a_handler_jumps_out_of_an_event(self):
        for environment in (os.environ, WITHOUT_RSEQ):
            _, trace = trace_of("jump-from-handler", "work:entry", "after:entry", env=environment)
            self.assertEqual((trace.counts["app:after:entry"], trace.lost), (1, 0))

    def test_what_lies_between_two_stacks_is_not_trusted(self):
        first, second = trace_of("adjoining-stacks", "work")[1].values("app:work:entry", "text")
        self.assertEqual(first, "on the fiber")
        self.assertIn("unreadable", second)

    def test_a_page_that_a_handler_takes_away_is_never_read(self):
        recorder = ["tracectl", "record", "-o", "trace", "-e", "work"]
        for environment in (os.environ, WITHOUT_RSEQ):
            run(*recorder, "./host", "heap-comes-and-goes", env=environment)
            values = run("tracectl", "report", "trace", "--by", "text").stdout
            self.assertRegex(values, '"here"')
            self.assertRegex(values, "<unreadable")

    def test_a_childs_data_limit_is_its_own(self):
        self.assertEqual(len(trace_of("fork-under-data-limit", "after:entry")[1].events), 1)

    def test_a_thread_without_the_cycle_counter_loses_its_events(self):
        self.assertEqual(trace_of("no-counter", "after:entry")[1].lost, 1)

    def test_a_test_for_seccomp_is_no_sandbox(self):
        _, trace = trace_of("test-for-seccomp", "after:entry")
        self.assertEqual((len(trace.events), trace.lost), (1, 0))

    def test_a_sandboxed_daemons_losses_are_counted(self):
        done, trace = trace_of("sandboxed-daemon", "after:entry")
        self.assertEqual(trace.lost, 1)
        self.assertIn("a child of it is not traced", done.stderr)

    def test_a_sandbox_takes_little_address_space(self):
        self.assertEqual(run("./host", "sandbox-then-limit", status=None).returncode, 0)

    def test_a_signal_to_its_own_group_is_not_repeated(self):
        _, trace = trace_of("signal-own-group", "after:entry", start_new_session=True)
        self.assertEqual(len(trace.events), 1)

    def test_a_library_is_found_after_the_main_thread_has_exited(self):
        self.assertEqual(len(trace_of("main-thread-exits", "alpha:entry")[1].events), 1)


unittest.main()
