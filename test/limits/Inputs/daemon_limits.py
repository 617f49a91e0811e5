"""One daemon, under caps, is given too much of everything, and must still record at the end."""

import fcntl
import json
import mmap
import os
import socket
import struct
import sys
from contextlib import ExitStack
from pathlib import Path

from capped import accepted, refused, set_caps
from puppetry import TICK
from recording import Trace, run, wait_until
from sessions import Daemon, ask, build, ctl, enter, start_session

enter(sys.argv[1])
puppet = build("puppet")
ADD_TRIGGER = ["tracectl", "add-trigger", "--condition"]


def connect(name="control", kind=socket.SOCK_STREAM):
    client = socket.socket(socket.AF_UNIX, kind)
    client.connect(f"home/{name}.sock")
    return client


def reply_to(line, client):
    client.sendall(line.encode() + b"\n")
    return json.loads(client.makefile().readline())


def send(line):
    """Gives the reason for a refusal, or else None."""
    with connect() as client:
        reply = reply_to(line, client)
    return reply["message"] if reply["status"] == "error" else None


def request(command, session="", **arguments):
    return json.dumps(dict(version=1, command=command, session=session, arguments=arguments))


def create(**config):
    return send(request("create", config={"name": "s", **config}, replace=True))


def requests():
    def padded(value):
        return f'{{"version":1,"command":"list","unknown":{value}}}'

    for within, past, cause in [
        ('"' + "x" * ((4 << 20) - 50) + '"', '"' + "x" * ((4 << 20) - 43) + '"', "4194304 bytes"),
        ("[" * 15 + "]" * 15, "[" * 16 + "]" * 16, "too deeply"),
        ("[" + "{}," * 131069 + "{}]", "[" + "{}," * 131070 + "{}]", "131072 objects"),
        ("[" + '"",' * 1_000_000 + "0]", "[" + "{}," * 1_000_000 + "0]", "131072 objects"),
        (json.dumps(dict.fromkeys(range(64))), json.dumps(dict.fromkeys(range(65))), "64 keys"),
        (json.dumps('\\"[{:' * 100), json.dumps(dict.fromkeys(range(200_000))), "64 keys"),
    ]:
        assert send(padded(within)) is None, cause
        assert cause in send(padded(past)), cause


def settings():
    def channels(count):
        return create(channels=[{"name": f"c{i}"} for i in range(count)])

    def rules(count, **rule):
        return create(channels=[{"name": "c", "rules": [{"name": "e", **rule}] * count}])

    def tracked(count):
        return create(user_trackers={"vpid": {"all": False, "values": list(range(count))}})

    for give, limit, cause in [
        (lambda size: send(request("create", config={"name": "n" * size})), 200, "200 bytes"),
        (channels, 64, "64 channels"),
        (lambda size: rules(1, name="e" * size), 4096, "4096 bytes"),
        (lambda size: rules(1, exclusions=["e" * size]), 4096, "4096 bytes"),
        (lambda count: rules(1, exclusions=["e"] * count), 4096, "4096 exclusions"),
        (rules, 4096, "4096 rules"),
        (tracked, 65536, "65536 values"),
    ]:
        assert cause in give(limit + 1) and cause in give(limit * 6), cause
        assert give(limit) is None, cause
    refused(["tracectl", "track", "-u", "--vpid", 65536], "65536 values")
    channel = ["tracectl", "enable-channel", "-u", "c", "--subbuf-size"]
    refused([*channel, "3G", "--num-subbuf", 1], "limit of 4.0 GiB")
    accepted([*channel, "2G", "--num-subbuf", 2])

    assert rules(4096, name="e" * 950) is None
    refused(["tracectl", "enable-event", "-u", "another"], "4096 rules")
    refused(["tracectl", "save", "s"], "too large to be loaded")
    ctl("destroy", "--all")


def sessions():
    assert not any(create(name=f"s{i}") for i in range(1024))
    refused(["tracectl", "create", "another"], "1024 sessions")
    assert create(name="s0") is None
    assert not any(send(request("destroy", f"s{i}")) for i in range(1024))


def triggers():
    notify = ["--action", "notify"]
    accepted([*ADD_TRIGGER, "event-rule-matches", *["--capture", "n"] * 64, *notify * 64])
    ctl("remove-trigger", "trigger0")
    for words, cause in [
        (["process-crashed", *notify * 65], "64 actions"),
        (["event-rule-matches", *["--capture", "n"] * 65, *notify], "64 captures"),
        (["event-rule-matches", "--capture", "n" * 4097, *notify], "4096 bytes"),
        (["process-crashed", "--name", "n" * 4097, *notify], "4096 bytes"),
        (["process-crashed", "--action", "run-command", ":" * 65537], "65536 bytes"),
        (["process-crashed", "--action", "stop-session", "s" * 201], "200 bytes"),
    ]:
        refused([*ADD_TRIGGER, *words], cause)

    config = {"condition": {"kind": "session-rotation-starts", "session": "s"}, "actions": [{}]}
    assert not any(send(request("add-trigger", config=config)) for _ in range(1024))
    refused([*ADD_TRIGGER, "process-crashed", *notify], "1024 triggers")
    assert not any(send(request("remove-trigger", name=t["name"])) for t in ask("list-triggers"))


def commands_of_triggers():
    """Each waits for a lock, so 16 run and 1,024 wait. Those that wait go with their trigger."""
    words = ["event-rule-matches", "--name", TICK, "--action", "run-command"]
    with open("gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        accepted([*ADD_TRIGGER, *words, "echo >> started; flock -s gate echo >> ended"])
        Path("started").touch()
        run(puppet, input="tick 16\n")
        wait_until(lambda: Path("started").stat().st_size == 16)
        run(puppet, input="tick 5000\n")
        wait_until(lambda: ask("list-triggers")[0]["met"] == 5016)
        (trigger,) = ask("list-triggers")
        assert trigger["failures"] == 5000 - 1024 and "too many" in trigger["last_failure"]
        ctl("remove-trigger", trigger["name"])
    children = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children")
    wait_until(lambda: Path("ended").stat().st_size >= 16 and not children.read_text())
    assert Path("started").stat().st_size == 16


def watchers():
    with ExitStack() as stack:
        for _ in range(192):
            assert reply_to(request("watch"), stack.enter_context(connect()))["status"] == "done"
        refused(["tracectl", "-q", "watch"], "192 watchers")
        accepted(["tracectl", "list"])


def runtimes_of_one_process():
    start_session("offered", TICK)
    mappings = []
    for _ in range(40):
        file = os.memfd_create("weft", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC)
        os.ftruncate(file, 1 << 20)
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
        mappings.append(mmap.mmap(file, 1 << 20))
        mappings[-1].write(
            struct.pack("8sIiIIII2Q", b"WEFTCTRL", 1, os.getpid(), 0, 0, 0, 0, *[1 << 20] * 2)
        )
        with connect("offer", socket.SOCK_SEQPACKET) as client:
            socket.send_fds(client, [struct.pack("8sII", b"WEFTCTRL", 1, 0)], [file])
            client.recv(1)
        os.close(file)
    (status,) = ask("status")
    assert status["channels"][0]["processes"] == 16, status
    assert "more than 16 copies" in ctl("destroy").stderr


def saved_files():
    def session(inside=""):
        return f"<session><name>s</name>{inside}</session>"

    def domain(inside):
        return session(f"<domains><domain><type>UST</type>{inside}</domain></domains>")

    def channel(inside):
        return domain(f"<channels><channel><name>c</name>{inside}</channel></channels>")

    def load(text):
        Path("saved.lttng").write_text(f"<sessions>{text}</sessions>")
        return ["tracectl", "load", "--force", "-i", "saved.lttng"]

    accepted(load(session("<a>" * 500_000 + "</a>" * 500_000)))
    for text, cause in [
        (" " * (16 << 20), "limit of 16.0 MiB"),
        ("<a>" * 5_000_000, "1048576 tags"),
        (session() * 1025, "at most 1024 of <session>"),
        (session() * 200_000, "at most 1024 of <session>"),
        (domain(f"<channels>{'<channel/>' * 65}</channels>"), "at most 64 of <channel>"),
        (channel(f"<events>{'<event/>' * 1_000_000}</events>"), "at most 4096 of <event>"),
        (session(f"<started>{'x' * 10_000_000}</started>"), "<started>: Weft has no 'xxx"),
    ]:
        refused(load(text), cause)
    refused(["tracectl", "load", "-i", "/dev/zero"], "limit of 16.0 MiB")
    os.remove("saved.lttng")
    ctl("destroy", "--all")


with Daemon(preexec_fn=lambda: set_caps(seconds=20)) as daemon:
    requests()
    settings()
    sessions()
    triggers()
    commands_of_triggers()
    watchers()
    saved_files()
    runtimes_of_one_process()
    start_session("after", TICK)
    run(puppet, input="tick 2\n")
    ctl("destroy")
    assert Trace("after").values(TICK, "n") == [0, 1]
