import json
import os
import shlex
import signal
import sys
from pathlib import Path

from puppetry import TICK, running
from recording import Process, Trace, is_stopped, run, wait_until
from sessions import Daemon, Watcher, ask, build, ctl, enter, refused, start_session

tree = Path(sys.argv[2])
here = Path(__file__).parent.absolute()
enter(sys.argv[1])
puppet, emitter = build("puppet"), build("emitter")
run("weft-cc", "-O2", here / "server.c", "-o", "server")
linking = [f"-I{tree}/include", f"-L{tree}/lib", f"-Wl,-rpath,{tree}/lib", "-lweft-notify"]
if sanitizers := os.environ.get("WEFT_SANITIZED"):
    linking.append(f"-fsanitize={sanitizers}")
run("clang", "-std=c99", "-pedantic", "-Werror", here / "listener.c", "-o", "listener", *linking)


def add(name, words):
    return ctl("add-trigger", "--name", name, "--condition", *shlex.split(words))


def state(name):
    return next(trigger for trigger in ask("list-triggers") if trigger["name"] == name)


def clean_up():
    for trigger in ask("list-triggers"):
        ctl("remove-trigger", trigger["name"])
    ctl("destroy", "--all")


def events():
    rule = "event-rule-matches --type=user --name server:*"
    captures = "--capture at.y --capture nothing --capture $ctx.procname"
    add("odd", f"{rule} --filter 'id & 1' {captures} --action notify")
    add("third", f"{rule} --action notify --rate-policy every:3")
    add("once", f"{rule} --action notify --rate-policy=once-after:4")
    with Watcher() as watcher, Process("./server") as server:
        for i in range(10):
            server.ask(f"{i} 0 x")
        heard = [watcher.next() for _ in range(9)]
    ids = {
        name: [n["fields"]["id"] for n in heard if n["trigger"] == name]
        for name in ("odd", "third", "once")
    }
    assert ids == {"odd": [1, 3, 5, 7, 9], "third": [2, 5, 8], "once": [3]}
    assert heard[0]["captures"] == {"at.y": -1, "nothing": None, "$ctx.procname": "server"}
    assert (heard[0]["event"], heard[0]["pid"]) == ("server:request", server.pid)
    assert state("once")["met"] == 10


def slow_call_keeps_the_last_seconds():
    start_session("flight", "*", "--snapshot")
    add(
        "slow", "call-longer-than 1s --name handle --action snapshot-session flight --action notify"
    )
    with Watcher() as watcher, Process("./server") as server:
        for i in range(50):
            server.ask(f"{i} {1100 if i == 49 else 0} x")
        met, taken = watcher.next(), watcher.next()
    assert (met["function"], met["args"]["id"], met["at_least"]) == ("handle", 49, False)
    assert met["duration_ns"] >= 1100 * 10**6 and taken["cause"] == "slow"
    assert Trace(taken["location"]).values("server:request", "id") == list(range(50))
    assert ask("slowest", "-e", "handle", taken["location"])[0]["args"]["id"] == 49
    assert state("slow")["met"] == 1


def crashes():
    start_session("last", TICK, "--snapshot")
    add("crash", "process-crashed --name pup* --action notify --action snapshot-session last")
    with Watcher() as watcher:
        for order, status in [("exit 3", 3), ("raise 15", -15), ("raise 11", -11)]:
            with running(puppet) as target:
                target.ask("tick 2")
                target.send(order)
                target.finish(status=status)
        met, taken = watcher.next(), watcher.next()
    assert (met["pid"], met["signal_name"]) == (target.pid, "SIGSEGV")
    assert Trace(taken["location"]).values(TICK, "n", target.pid) == [0, 1]


def commands_get_values_as_data():
    text = "$(touch spliced); `touch spliced` '\"\n"
    script = 'printf %s "$WEFT_TRIGGER $WEFT_FIELD_id $WEFT_FIELD_text" > draft; mv draft heard'
    rule = "event-rule-matches --name server:request"
    add("run", f"{rule} --action run-command {shlex.quote(script)} --action run-command 'exit 7'")
    with Process("./server") as server:
        server.ask(f"5 0 {text[:-1]}")
    wait_until(lambda: Path("heard").exists() and state("run")["failures"] == 1)
    assert Path("heard").read_text() == f"run 5 {text}" and not Path("spliced").exists()
    assert "exited with 7" in ctl("list-triggers").stdout


def sessions_are_steered():
    ctl("create", "steered", "-o", "steered")
    ctl("enable-event", "-u", TICK)
    for action in ("start", "rotate", "stop"):
        rule = f"event-rule-matches --name greet:entry --filter 'name == \"{action}\"'"
        add(action, f"{rule} --action {action}-session steered")
    add("began", "session-rotation-starts --session steered --action notify")
    add("ended", "session-rotation-finishes --session steered --action notify")
    add("grown", "session-consumed-size-ge --session steered --threshold-size 1K --action notify")
    with Watcher("-t", "began", "-t", "ended", "-t", "grown") as watcher, running(puppet) as target:
        target.ask("tick 1")
        target.ask("greet start")
        wait_until(lambda: ask("status")[0]["active"])
        target.ask("tick 100")
        assert watcher.next()["bytes"] >= 1024
        target.ask("greet rotate")
        assert watcher.next()["trigger"] == "began"
        assert Trace(watcher.next()["location"]).values(TICK, "n") == list(range(1, 101))
        target.ask("greet stop")
        wait_until(lambda: not ask("status")[0]["active"])


def buffer_usage():
    with running(puppet) as target:
        start_session("full", TICK, channel=["--subbuf-size", "8K", "--num-subbuf", "8"])
        where = "--session full --channel channel0 --domain user"
        add("high", f"channel-buffer-usage-ge {where} --threshold-ratio 0.75 --action notify")
        with Watcher() as watcher:
            add("low", f"channel-buffer-usage-le {where} --threshold-size 16K --action notify")
            assert watcher.next()["trigger"] == "low"
            daemon.signal(signal.SIGSTOP)
            wait_until(lambda: is_stopped(daemon.pid))
            target.ask("tick 20000")
            daemon.signal(signal.SIGCONT)
            assert [watcher.next()["trigger"] for _ in range(2)] == ["high", "low"]


def slow_watchers_are_told():
    add("all", "event-rule-matches --name load:event --action notify")
    with Watcher() as watcher:
        run(emitter, 1, 50000)
        wait_until(lambda: state("all")["met"] + state("all")["missed"] == 50000)
        heard = dropped = 0
        while heard + dropped < state("all")["met"] if dropped else True:
            line = watcher.next()
            dropped += line.get("count", 0)
            heard += "trigger" in line
        assert dropped > 0 and heard + dropped == state("all")["met"]


def misspellings():
    def warnings(words):
        said = add("t", f"{words} --action notify").stderr
        ctl("remove-trigger", "t")
        return said

    # Of a trigger that is older than the program, the list tells.
    add("early", "call-longer-than 1s --name handel --action notify")
    with Process("./server") as server:
        server.ask("1 0 x")
        for words, warning in [
            ("call-longer-than 1s --name handel", "no probe has matched 'handel'"),
            ("call-longer-than 1s --name server:request", "names no function or scope"),
            ("call-longer-than 1s --name handle --capture retval", "has 'retval' to capture"),
            ("event-rule-matches --name server:* --capture at.z", "has 'at.z' to capture"),
            ("event-rule-matches --name server:* --capture id[0]", "has 'id[0]' to capture"),
        ]:
            assert warning in warnings(words), words
        assert warnings("call-longer-than 1s --name handle --capture text") == ""
        assert warnings("event-rule-matches --capture at.y --capture retval") == ""
        assert warnings("event-rule-matches --name main --capture $ctx.vtid") == ""
    assert "warning: no probe has matched 'handel'" in ctl("list-triggers").stdout
    start_session("s", TICK)
    assert "no channel c" in warnings("channel-buffer-usage-ge -s s -c c -r 0.5")


def mistakes():
    for words, cause in [
        ("event-rule-matches --action dance", "'dance' is not one of"),
        ("call-longer-than 10 --name f --action notify", "give a unit"),
        ("call-longer-than 10ms --action notify", "needs a function"),
        ("event-rule-matches --filter 'a ==' --action notify", "^"),
        ("event-rule-matches --type python --action notify", "python"),
        ("process-crashed --action notify --rate-policy every:0", "rate policy"),
        ("process-crashed --action notify --capture x", "no option --capture"),
        ("process-crashed", "at least one --action"),
    ]:
        assert cause in refused("add-trigger", "--condition", *shlex.split(words)), words
    assert "no session nope" in add("t", "process-crashed --action stop-session nope").stderr
    assert "already" in refused(
        "add-trigger", "--name=t", "--condition=process-crashed", "--action=notify"
    )
    assert "no trigger u" in refused("remove-trigger", "u")


run("./listener", status=2)
with Daemon() as daemon:
    for test in (
        events,
        slow_call_keeps_the_last_seconds,
        crashes,
        commands_get_values_as_data,
        sessions_are_steered,
        buffer_usage,
        slow_watchers_are_told,
        misspellings,
        mistakes,
    ):
        test()
        clean_up()
    listener = Process("./listener")
    assert listener.popen.stdout.readline() == "ready\n"
    start_session("rotated", TICK)
    location = ask("rotate")[0]["location"]
    assert json.loads(listener.popen.stdout.readline())["location"] == location
listener.finish()
