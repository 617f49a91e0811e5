"""The relay: its rate beside lttng-relayd's, a crowd of senders, and the delay to a viewer."""

import re
import resource
import select
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import events
from consumerd import Consumerd
from harness import BIN, ROOT, TRACECTL, Bench, Words, remove, run
from lttng import Lttng
from session_rate import rate

SENDERS, STALLED = 500, 100
CROWD_SECONDS = 3
LIVE_TIMER = 0.1


@dataclass
class Relay:
    pid: int
    ports: dict[str, int]

    @property
    def url(self) -> str:
        return f"net://127.0.0.1:{self.ports['control']}:{self.ports['data']}"

    def metric(self, name: str) -> float:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        text = opener.open(f"http://127.0.0.1:{self.ports['metrics']}/metrics").read().decode()
        return float(re.findall(f"^{name} (.*)", text, re.M)[0])


@contextmanager
def weft_relay(output: Path, *options: str | Path) -> Iterator[Relay]:
    log = output.with_suffix(".log")
    ports = ["--listen=127.0.0.1", "-C0", "-D0", "-L127.0.0.1:0", "--metrics=127.0.0.1:0"]
    words = ["prlimit", "--nofile=2048", BIN / "weft-relayd", "-o", output, *ports, *options]
    with open(log, "w") as file, subprocess.Popen(list(map(str, words)), stderr=file) as relay:
        try:
            while "storing in" not in log.read_text():
                if relay.poll() is not None:
                    sys.exit(f"bench: {log.read_text()}")
                time.sleep(0.01)
            found = re.findall(r"(\w+) 127.0.0.1:(\d+)", log.read_text())
            yield Relay(relay.pid, {name: int(port) for name, port in found})
        finally:
            relay.terminate()
    remove(output)


@contextmanager
def lttng_relay(lttng: Lttng, output: Path) -> Iterator[str]:
    with ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [one.getsockname()[1] for one in free]
    options = [f"-{letter}tcp://127.0.0.1:{port}" for letter, port in zip("CDL", ports)]
    with subprocess.Popen(lttng.command(["lttng-relayd", "-o", output, *options])) as relay:
        try:
            time.sleep(0.5)
            yield f"net://127.0.0.1:{ports[0]}:{ports[1]}"
        finally:
            relay.terminate()


def relayed(client: list[str], program: Words, count: int, output: Path, *to: str | Path) -> float:
    return rate(client, program, count, output / socket.gethostname(), "--set-url", *to)


def sustained(bench: Bench) -> None:
    ours, theirs = events.build(bench)
    weft, lttng = Consumerd(bench.work / "weft-home"), Lttng(bench.work / "lttng")
    cert, key = bench.work / "cert.pem", bench.work / "key.pem"
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    names = ["-subj", "/CN=relay", "-addext", "subjectAltName=IP:127.0.0.1"]
    run(["openssl", "req", "-x509", *curve, *names, "-out", cert, "-keyout", key])
    folders = [bench.work / "plain", bench.work / "tls", bench.work / "lttng" / "relayed"]
    with ExitStack() as stack:
        plain = stack.enter_context(weft_relay(folders[0]))
        tls = stack.enter_context(weft_relay(folders[1], "--tls-cert", cert, "--tls-key", key))
        peer_url = stack.enter_context(lttng_relay(lttng, folders[2]))
        client, peer = stack.enter_context(weft.daemon()), stack.enter_context(lttng.daemon())
        program, count = weft.command([ours]), 50_000_000
        rates = bench.interleave(
            {
                "plain": lambda: relayed(client, program, count, folders[0], plain.url),
                "tls": lambda: relayed(
                    client, program, count, folders[1], tls.url, "--tls-ca", cert
                ),
                "lttng": lambda: relayed(
                    peer, lttng.command([theirs]), 10**7, folders[2], peer_url
                ),
            }
        )
        if any(relay.metric("weft_relay_events_lost_total") for relay in (plain, tls)):
            sys.exit("bench: events were lost on the way to the relay")
    for name, what in (("lttng", "LTTng"), ("plain", "Weft"), ("tls", "Weft, with TLS")):
        bench.show(f"stored through loopback, nothing lost: {what}", f"{rates[name] / 1e6:.1f} M/s")
    ratio, share = rates["plain"] / rates["lttng"], 100 * rates["tls"] / rates["plain"]
    bench.require("  times LTTng's", f"{ratio:.1f}", "at least 3", ratio >= 3)
    bench.require("  with TLS, of the plain rate", f"{share:.0f}%", "at least 70%", share >= 70)


def text(value: bytes) -> bytes:
    return struct.pack("<I", len(value)) + value


def frame(kind: int, payload: bytes) -> bytes:
    return struct.pack("<IB3x", len(payload), kind) + payload


class Sender:
    """Sends one packet of the usual size again and again. Real ones would take all the CPU time."""

    EVENTS = 17_500
    PACKET = frame(
        15, struct.pack("<16xQQI", 1, 1, EVENTS) + text(b"\0\0\1".ljust(14, b"\0") * EVENTS)
    )

    def __init__(self, relay: Relay, number: int) -> None:
        self.control, self.data = [
            socket.create_connection(("127.0.0.1", relay.ports[port]))
            for port in ("control", "data")
        ]
        names = b"".join(map(text, (b"%016d" % number, b"", b"target%d" % number, b"s", b"")))
        hello = frame(2, text(b"") + b"\0" + names + struct.pack("<IQQ", 0, 0, 64 << 20))
        self.control.sendall(b"WEFT\1\0\1\0" + hello)
        size = struct.unpack_from("<I", self.control.recv(24, socket.MSG_WAITALL), 16)[0]
        welcome = self.control.recv(size, socket.MSG_WAITALL)[10:]
        ticket = welcome[: 4 + struct.unpack_from("<I", welcome)[0]]
        steps = [
            (8, text(b"ust") + text(b'{"note":"trace","version":1}')),
            (9, bytes(4) + text(b"c") + struct.pack("<QQ", 1 << 20, 2)),
            (10, text(b'{"note":"class","provider":"a","subject":"b"}')),
            (11, text(b'{"note":"process","pid":1}')),
        ]
        self.data.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 128 << 10)
        self.data.sendall(b"WEFT\1\0\2\0" + frame(4, text(b"") + ticket))
        self.data.sendall(b"".join(frame(kind, bytes(4) + rest) for kind, rest in steps))
        self.offset = 0

    def send(self) -> None:
        sent = self.data.send(memoryview(self.PACKET)[self.offset :], socket.MSG_DONTWAIT)
        self.offset = (self.offset + sent) % len(self.PACKET)


def crowd_rate(bench: Bench, stalled: int, peaks: list[tuple[float, float]]) -> float:
    """The events a second of those that are not stalled. The stalled stop inside a packet."""
    with weft_relay(bench.work / "crowd", "--timeout=10m") as relay, ExitStack() as stack:
        senders = [Sender(relay, number) for number in range(SENDERS - STALLED + stalled)]
        for sender in senders:
            stack.enter_context(sender.control)
            stack.enter_context(sender.data)
        for sender in senders[:stalled]:
            sender.data.sendall(Sender.PACKET + Sender.PACKET[:-1])
        busy = {sender.data.fileno(): sender for sender in senders[stalled:]}
        ready = stack.enter_context(select.epoll())
        for number in busy:
            ready.register(number, select.EPOLLOUT)
        marks = []
        for seconds in (1.5, CROWD_SECONDS):
            end = time.perf_counter() + seconds
            while time.perf_counter() < end:
                for number, _ in ready.poll(0.1):
                    busy[number].send()
            marks.append((relay.metric("weft_relay_events_stored_total"), time.perf_counter()))
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{relay.pid}/status").read_text())[0]
        peaks.append((int(peak) * 1024 / 1e6, relay.metric("process_open_fds")))
        if relay.metric("weft_relay_connections{port=.data.}") != len(senders):
            sys.exit("bench: the relay dropped a sender")
    return (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1])


def crowd(bench: Bench) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    peaks: list[tuple[float, float]] = []
    rates = bench.interleave(
        {
            "alone": lambda: crowd_rate(bench, 0, peaks),
            "beside": lambda: crowd_rate(bench, STALLED, peaks),
        },
        min(bench.rounds, 3),
    )
    bench.show(f"{SENDERS - STALLED} senders: stored", f"{rates['alone'] / 1e6:.1f} M/s")
    share = 100 * rates["beside"] / rates["alone"]
    bench.require(f"  beside {STALLED} stalled", f"{share:.0f}%", "at least 90%", share >= 90)
    memory, descriptors = max(peak[0] for peak in peaks), max(peak[1] for peak in peaks)
    bench.require("  the relay's peak memory", f"{memory:.0f} MB", "under 256 MB", memory < 256)
    bench.require("  its descriptors", f"{descriptors:.0f}", "under 2048", descriptors < 2048)


def delay(bench: Bench) -> None:
    puppet = bench.work / "puppet"
    run([BIN / "weft-cc", "-O2", ROOT / "test" / "Inputs" / "puppet.c", "-o", puppet])
    with weft_relay(bench.work / "live") as relay:
        url = f"net://127.0.0.1:{relay.ports['live']}/host/{socket.gethostname()}/puppet"
        record: Words = [
            TRACECTL,
            "record",
            "-o",
            relay.url,
            f"--live={LIVE_TIMER}s",
            "-e",
            "tick:entry",
            puppet,
        ]
        babeltrace = ["stdbuf", "-oL", "babeltrace2", url, "--params=session-not-found-action=end"]
        for name, words in (
            ("babeltrace2", babeltrace),
            ("tracectl print", [str(TRACECTL), "print", url]),
        ):
            delays = []
            program = subprocess.Popen(
                list(map(str, record)),
                stdin=subprocess.PIPE,
                bufsize=0,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            while not relay.metric("weft_relay_sessions{state=.connected.}"):
                time.sleep(0.01)
            with subprocess.Popen(words, stdout=subprocess.PIPE) as viewer, program:
                assert program.stdin is not None and viewer.stdout is not None
                for turn in range(21):
                    time.sleep(0.013 * turn)
                    start = time.perf_counter()
                    program.stdin.write(b"tick 1\n")
                    if b"tick" not in viewer.stdout.readline():
                        sys.exit(f"bench: {name} has shown no event")
                    delays.append(time.perf_counter() - start)
            worst = max(delays[1:])  # The first waits for the viewer to start.
            what = f"from event to {name}, worst of 20, timer {1000 * LIVE_TIMER:.0f} ms"
            bench.require(
                what, f"{1000 * worst:.0f} ms", "twice the timer", worst <= 2 * LIVE_TIMER
            )


def measure(bench: Bench) -> None:
    sustained(bench)
    crowd(bench)
    delay(bench)
