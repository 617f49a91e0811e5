"""Three senders, a relay and two shards, with faults on the way."""

import contextlib
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import fleets
from fleets import SKEW, Fleet, Proxy, Server
from recording import Process, run, wait_until
from sessions import Daemon, ctl, refused

sys.path.append(str(fleets.INPUTS.parents[1] / "relay" / "Inputs"))
from relaying import Relay  # noqa: E402

RELEASES = {"web1": 1, "web2": 1, "it's-3": 30}


def as_host(name):
    """What runs a command under that host name."""
    rename = "import os, socket; from sys import argv; socket.sethostname(argv[1])"
    script = f"{rename}; os.execvp(argv[2], argv[2:])"
    return ["unshare", "--uts", sys.executable, "-c", script, name]


class Sender:
    def __init__(self, stack, host, relay):
        self.env = dict(os.environ, WEFT_HOME=str(Path(f"home-{host[-1]}").absolute()))
        stack.enter_context(Daemon(prefix=as_host(host), env=self.env))
        fleets.start_session("shop", "--set-url", relay.url, env=self.env)
        self.program = stack.enter_context(Process("./shop", env=self.env))
        self.build = re.search("Build ID: (.*)", run("readelf", "-n", "shop").stdout)[1]
        self.say("enter")

    def say(self, line):
        assert self.program.ask(line) == "done"


def make_cluster():
    shards = [Server("shard1"), Server("shard2")]
    places = [f"<host>127.0.0.1</host><port>{shard.tcp_port}</port>" for shard in shards]
    one, other = (f"<replica>{place}</replica>" for place in places)
    pair = f"<pair><shard>{one}</shard><shard>{other}</shard></pair>"
    mirror = f"<mirror><shard>{one}{other}</shard></mirror>"
    for shard in shards:
        shard.configure("config", f"<remote_servers>{pair}{mirror}</remote_servers>")
    return shards


def stream(first, second, fleet):
    """Returns each host's build."""
    dropped = set()

    def drop_first_reply(request):
        if request.text.startswith("/") and request.text not in dropped:
            dropped.add(request.text)
            request.forward()
            return Proxy.DROP

    with contextlib.ExitStack() as stack:
        relay = stack.enter_context(Relay(Path.cwd()))
        proxy = stack.enter_context(Proxy(first, drop_first_reply))
        senders = {}
        for host, release in RELEASES.items():
            if release not in [RELEASES[other] for other in senders]:
                fleets.build_shop(release)
            senders[host] = Sender(stack, host, relay)

        def follow(server):
            words = ["tracectl", "load-fleet", "traces", "--follow", *fleet.through(server)]
            return stack.enter_context(Process(*words))

        def rotate():
            for sender in senders.values():
                sender.say("work 24")
                ctl("rotate", env=sender.env)

        def await_chunks(count):
            wait_until(lambda: fleet.count("chunks") == count)

        loader = follow(proxy)
        rotate()
        await_chunks(3)
        rotate()
        loader.finish(signal.SIGKILL, status=-signal.SIGKILL)
        loaders = [follow(first), follow(second)]
        await_chunks(6)

        second.kill()
        rotate()
        while "trying again" not in (line := loaders[0].popen.stderr.readline()):
            assert line
        assert "weft: " in refused("report", *fleet.words)
        second.start()
        await_chunks(9)

        for sender in senders.values():
            sender.say("work 24")
            sender.program.finish()
            ctl("destroy", env=sender.env)
        await_chunks(12)
        for loader in loaders:
            assert "loaded" in loader.finish(signal.SIGTERM)
    return {host: sender.build for host, sender in senders.items()}


def compare(fleet, builds):
    fleet.check_all("traces", skew=SKEW)
    assert fleet.check("traces", "report", "-f", 'line == "GET *" || n == 2')
    assert fleet.check("traces", "slowest", skew=SKEW)
    by_host = fleet.ask("report", "-e", "Handle", "--by", "host")
    assert {row["host"]: row["calls"] for row in by_host} == dict.fromkeys(RELEASES, 192)
    slowest = fleet.ask("slowest", "-e", "Handle", "--by", "host", "-n", 2)
    for host in RELEASES:
        (folder,) = [path for path in Path("traces").iterdir() if path.name[-1] == host[-1]]
        fleet.check_all(folder, only=["--host", host])
        own = [call for call in slowest if call["host"] == host]
        assert own and all(call["build"] == builds[host] for call in own)
        local = fleets.ask("slowest", "-e", "Handle", "-n", 2, folder)
        assert [call["duration_ns"] for call in own] == [call["duration_ns"] for call in local]
    assert fleet.ask("report", "-e", "Handle", "--host", "web*")[0]["calls"] == 384

    old, new = builds["web1"], builds["it's-3"]
    by_build = fleet.ask("report", "-e", "usleep", "--by", "build", "--sort", "min")
    assert [(row["value"], row["calls"]) for row in by_build] in (
        [(new, 12), (old, 24)],
        [(old, 24), (new, 12)],
    )
    (change,) = fleet.ask("report", "-e", "usleep", "--build", new[:8], "--diff", old[:8])
    assert (change["calls"], change["other_calls"]) == (12, 24) and change["min_ns"] > 30e6
    assert fleet.count("calls", "function = 'Handle'") == 576


def replicate(first, second):
    one, other = Fleet(first, "copies"), Fleet(second, "copies")
    one.load("traces", "--cluster", "mirror", "--shard", second.url)
    assert one.count("call_rows") == other.count("call_rows") > 0
    other.check_all("traces", skew=SKEW)


def expire(first, second, fleet):
    old = f"toDate({int(time.time()) // 86400 - 5})"
    for shard in (first, second):
        for table in ("call_rows", "total_rows", "loads"):
            shard.sql(f"INSERT INTO weft.{table} (day) SELECT {old}")
    assert "--shard" in fleet.load("traces", "--retain", "7d", status=1)
    assert "dropped" not in fleet.load("traces", "--retain", "7d", "--shard", second.url)
    message = fleet.load("traces", "--retain", "3d", "--shard", second.url, "--delete")
    assert "dropped 1 day" in message and "12 already loaded; 12 deleted" in message, message
    for table in ("call_rows", "total_rows", "loads"):
        assert fleet.count(f"all_{table}", f"day = {old}") == 0
    assert fleet.count("calls", "function = 'Handle'") == 576


def main():
    folder = fleets.enter()
    first, second = make_cluster()
    with first, second:
        fleet = Fleet(first, "weft")
        Path("traces").mkdir()
        fleet.load("traces")
        assert "has no cluster" in fleet.load("traces", "--cluster", "x'", status=1)
        assert "--shard" in fleet.load("traces", "--cluster", "pair", status=1)
        fleet.load("traces", "--cluster", "pair", "--shard", second.url)
        builds = stream(first, second, fleet)
        assert fleet.count("call_rows") > 0 and Fleet(second, "weft").count("call_rows") > 0
        compare(fleet, builds)
        first.kill()
        first.start()
        assert "loaded 0 chunks" in fleet.load("traces")
        compare(Fleet(second, "weft"), builds)
        fleets.add_empty_batches(fleet)
        fleet.check_all("traces", skew=SKEW)
        replicate(first, second)
        expire(first, second, fleet)
    shutil.rmtree(folder)


main()
