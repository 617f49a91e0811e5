"""enable-event -k, add-context -k, track -k, and triggers on attached probes."""

import os
import shlex
import sys

from attaching import build, is_probed
from recording import Process, Trace, run, wait_until
from sessions import Daemon, Watcher, ask, ctl, enter, refused


def stop(name):
    ctl("destroy")
    return Trace(f"{name}/kernel")


def probes_by_name():
    ctl("create", "named", "-o", "named")
    ctl("enable-event", "-k", "--userspace-probe=./puppet:tick", "ticked", "--filter", "n >= 1")
    ctl("enable-event", "-k", "--userspace-probe=sdt:./operands:test:guarded", "guarded")
    ctl("start")
    with Process("./puppet") as puppet:
        puppet.ask("tick 3")
        assert run("./operands").stdout == "1\n"
        ctl("disable-event", "-k", "ticked")
        assert not is_probed(puppet.pid, "puppet")
        puppet.ask("tick 9")
        ctl("enable-event", "-k", "--userspace-probe=elf:./puppet:tick", "*")
        puppet.ask("tick 1")
    trace = stop("named")
    names = ["ticked", "ticked", "guarded", "puppet:tick:entry", "puppet:tick:return"]
    assert [event["name"] for event in trace.events] == names, trace.events
    assert trace.values("ticked", "n", puppet.pid) == [1, 2]
    assert trace.values("guarded", "arg2") == [11]
    assert run("./operands").stdout == "0\n"


def system_calls_of_a_tracked_process():
    ctl("create", "calls", "-o", "calls")
    with Process("./puppet") as puppet, Process("./puppet") as other:
        for process in (puppet, other):
            process.ask("tick 0")
        ctl("track", "-k", "--pid", puppet.pid)
        ctl("enable-event", "-k", "--syscall", "faccessat")
        ctl("enable-event", "-k", "--userspace-probe=./puppet:tick", "ticked")
        ctl("add-context", "-k", "-t", "callstack-user", "-t", "callstack-kernel", "-t", "procname")
        ctl("start")
        assert is_probed(puppet.pid, "puppet") and not is_probed(other.pid, "puppet")
        for process in (puppet, other):
            process.ask("access /no/such/file")
            process.ask("tick 1")
        ctl("untrack", "-k", "--pid", puppet.pid)
        assert not is_probed(puppet.pid, "puppet")
        puppet.ask("access /")
    entry, leaving, tick = stop("calls").events
    assert {entry["pid"], leaving["pid"], tick["pid"]} == {puppet.pid}
    assert entry["name"] == "syscall_entry_faccessat"
    assert entry["fields"] == {"dfd": -100, "filename": "/no/such/file", "mode": 4}
    assert (leaving["name"], leaving["fields"]) == ("syscall_exit_faccessat", {"ret": -2})

    def stack(event, kind):
        return " ".join(frame["function"] for frame in event["context"][f"callstack_{kind}"])

    assert stack(entry, "user").startswith("syscall main "), entry
    assert stack(tick, "user").startswith("tick main ") and stack(tick, "user").endswith("_start")
    assert "syscall" in stack(entry, "kernel").lower(), entry


def snapshots():
    ctl("create", "flight", "-o", "flight", "--snapshot")
    ctl("enable-event", "-k", "--userspace-probe=./puppet:tick", "ticked")
    ctl("start")
    run("./puppet", input="tick 4\n")
    ctl("snapshot", "record")
    ctl("destroy")
    (taken,) = os.listdir("flight")
    assert Trace(f"flight/{taken}/kernel").values("ticked", "n") == [0, 1, 2, 3]


def triggers():
    conditions = {
        "third": "event-rule-matches --type kernel:uprobe --location ./puppet:tick --filter n==2",
        "slow": "call-longer-than 1ns --type kernel:uprobe --location ./libplugin.so:plugin_work",
        "looked": "event-rule-matches --type syscall:exit --name faccessat --filter 'ret == -20'",
    }
    for name, words in conditions.items():
        ctl("add-trigger", "--name", name, "--condition", *shlex.split(words), "--action", "notify")
    with Watcher() as watcher, Process("./puppet") as puppet:
        puppet.ask("tick 4")
        heard = watcher.next()
        assert (heard["trigger"], heard["fields"]) == ("third", {"n": 2, "who": "main"}), heard
        puppet.ask("load ./libplugin.so")
        heard = [watcher.next() for _ in range(2)]
        assert [(one["trigger"], one["args"]["n"]) for one in heard] == [("slow", 1), ("slow", 7)]
        puppet.ask("access /dev/null/x")
        assert watcher.next()["event"] == "syscall_exit_faccessat"
    assert {one["name"]: one["met"] for one in ask("list-triggers")} == {
        "third": 1,
        "slow": 2,
        "looked": 1,
    }
    for name in conditions:
        ctl("remove-trigger", name)


def slow_calls_that_end_in_a_jump():
    def add(name, *words):
        condition = ["call-longer-than", "20ms", "--type", "kernel:uprobe", "--location"]
        condition += [f"./tail_calls:{name}", *words]
        ctl("add-trigger", "--name", name, "--condition", *condition, "--action", "notify")

    def heard(count=1):
        found = [watcher.next() for _ in range(count)]
        assert all(one["duration_ns"] >= 30_000_000 and not one["at_least"] for one in found), found
        return sorted((one["trigger"], one["function"]) for one in found)

    # The first two share a callee.
    add("by_name")
    add("by_name_too")
    add("by_pointer")
    with Watcher() as watcher:
        run("./tail_calls", 0, 30000)
        assert heard() == [("by_name", "by_name")]
        run("./tail_calls", 1, 30000)
        assert heard() == [("by_name_too", "by_name_too")]

        # The first call through a pointer only shows where that leads.
        run("./tail_calls", 2, 0)
        wait_until(lambda: any(one["missed"] for one in ask("list-triggers")))
        run("./tail_calls", 2, 30000)
        assert heard() == [("by_pointer", "by_pointer")]

        # A callee that has a trigger of its own serves both, whatever that one's filter says.
        add("nap", "--filter", "micros == 30001")
        run("./tail_calls", 0, 30000)
        assert heard(2) == [("by_name", "by_name"), ("nap", "nap")]
        for gone in (None, "nap", "by_name"):
            if gone:
                ctl("remove-trigger", gone)
            run("./tail_calls", 1, 30000)
            assert heard() == [("by_name_too", "by_name_too")]
        for name in ("by_name_too", "by_pointer"):
            ctl("remove-trigger", name)

        # No pattern takes in a callee.
        add("by_name", "--name", "*")
        run("./tail_calls", 0, 30000)
        assert heard() == [("by_name", "by_name")]
    assert [one["met"] for one in ask("list-triggers")] == [1]
    ctl("remove-trigger", "by_name")


def mistakes():
    ctl("create", "mistakes", "--no-output")
    for words, message in [
        (["--userspace-probe=./puppet:tock", "x"], "has no function tock; did you mean tick?"),
        (["--userspace-probe=libabsent:f", "x"], "there is no libabsent"),
        (["--syscall", "raed"], "there is no system call raed"),
    ]:
        assert message in refused("enable-event", "-k", *words)
    ctl("destroy")


enter(sys.argv[1])
assert os.getpid() == 1, "without a pid namespace, this would trace others' processes"
build("puppet", "gcc", "-g", "-O1", "-fomit-frame-pointer", "-pthread", "puppet.c")
build("libplugin.so", "gcc", "-g", "-O1", "-shared", "-fPIC", "plugin.c")
build("operands", "gcc", "-O2", "operands.c")
build("tail_calls", "gcc", "-g", "-O2", "tail_calls.c")
with Daemon():
    probes_by_name()
    system_calls_of_a_tracked_process()
    snapshots()
    triggers()
    slow_calls_that_end_in_a_jump()
    mistakes()
