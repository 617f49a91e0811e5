import sys

from recording import Process, Trace, run, wait_until
from sessions import Daemon, build, ctl, enter, process_count

enter(sys.argv[1])
puppet = build("puppet")


def session(name, *rules):
    ctl("create", name, "-o", name)
    ctl("enable-channel", "-u", "all", "--blocking-timeout=inf")
    for pattern, text in rules:
        ctl("enable-event", "-u", "-c", "all", pattern, *(["--filter", text] if text else []))
    ctl("start")


def story(name, *rules):
    """The `n` of each entry, and a dot for each return."""
    session(name, *rules)
    run(puppet, input="tick 6\n")
    ctl("destroy")
    return "".join(str(event["fields"].get("n", ".")) for event in Trace(name).events)


with Daemon():
    assert story("either", ("app:tick:*", "n == 1"), ("app:t*", "n > 3 || n == 1")) == "1.4.5."
    assert story("interpreted", ("app:tick:*", "n == 1"), ("app:t*", "n >> 1 == 2")) == "1.4.5."
    assert story("unfit", ("app:tick:*", "n == 1"), ("app:t*", "absent == 1")) == "1."
    assert story("unfiltered", ("app:tick:*", "n == 1"), ("app:t*", "")) == "0.1.2.3.4.5."
    assert story("entries", ("app:tick:entry", ""), ("app:tick:*", "n == 2")) == "012.345"
    assert story("mixed", ("app:tick:entry", "n == 0"), ("app:tick:return", "n == 2")) == "0."

    # No event slips through unfiltered, and none is lost, as the rule comes and goes.
    rule = ("app:tick:*", "n & 0xffff == 0")
    session("changing", rule)
    with Process(puppet) as process:
        process.ask("pid")
        wait_until(lambda: process_count("changing") == 1)
        process.ask("tick 1")
        process.send("tick 1000000000000")
        for _ in range(10):
            ctl("disable-event", "-u", "-c", "all", rule[0])
            ctl("enable-event", "-u", "-c", "all", rule[0], "--filter", rule[1])
        ctl("destroy")
    trace = Trace("changing")
    assert {n & 0xFFFF for n in trace.values("app:tick:entry", "n")} == {0} and trace.lost == 0
    assert trace.counts["app:tick:return"] <= trace.counts["app:tick:entry"] + 20
