"""Runs relays on loopback, and a proxy that can cut a sender's connections."""

import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import puppetry
from puppetry import TICK
from recording import Trace, run, wait_until

HOST = socket.gethostname()
CONTROL, DATA = 1, 2


def start(tests):
    """Runs each test in a folder of its own, or those named on the command line."""
    work = Path(sys.argv[1])
    puppet = puppetry.build(work)
    for test in tests:
        if sys.argv[2:] and test.__name__ not in sys.argv[2:]:
            continue
        print(test.__name__, flush=True)
        (work / test.__name__).mkdir()
        test(work / test.__name__, puppet)
    shutil.rmtree(work)


class Relay:
    def __init__(self, folder, *options, prefix=(), listen="127.0.0.1", **popen):
        self.output = folder / "traces"
        self.log_file = folder / "relay.log"
        self.words = [*prefix, "weft-relayd", "-o", self.output, "--listen", listen, *options]
        self.popen_options = popen
        self.start()

    def start(self):
        ports = ["-C", "0", "-D", "0", "-L", "127.0.0.1:0", "--metrics", "127.0.0.1:0"]
        with open(self.log_file, "w") as log:
            words = [*map(str, self.words), *ports]
            self.popen = subprocess.Popen(words, stderr=log, **self.popen_options)
        line = self.await_log("listening on .*\n")[0]
        self.ports = {name: int(port) for name, port in re.findall(r"(\w+) \S+:(\d+)", line)}
        self.url = f"net://127.0.0.1:{self.ports['control']}:{self.ports['data']}"

    def await_log(self, pattern):
        def find():
            ended = self.popen.poll() is not None
            found = re.search(pattern, self.log_file.read_text())
            assert found or not ended, (pattern, self.log_file.read_text())
            return found

        wait_until(find)
        return find()

    def live_url(self, session):
        return f"net://127.0.0.1:{self.ports['live']}/host/{HOST}/{session}"

    def folder(self, session):
        return self.output / HOST / session

    def metric(self, name):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        text = opener.open(f"http://127.0.0.1:{self.ports['metrics']}/metrics").read().decode()
        return float(re.search(f"^{re.escape(name)} (.*)", text, re.M)[1])

    def await_events(self, count):
        wait_until(lambda: self.metric("weft_relay_events_stored_total") >= count)

    def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        status = self.popen.wait(timeout=120)
        assert status == (0 if number == signal.SIGTERM else -number), self.log_file.read_text()

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if error is None and self.popen.poll() is None:
            self.stop()
        self.popen.kill()
        self.popen.wait()
        if error is not None:
            print(self.log_file.read_text()[-4000:])


class Proxy:
    """Keeps its ports while relays come and go. `cut(port, is_answer, offset, data)` returns how
    much of `data` to pass before both ends are closed, or None."""

    def __init__(self, relay, cut=lambda *_: None):
        self.relay, self.cut = relay, cut
        self.is_open = threading.Event()  # While it is not, bytes wait.
        self.is_open.set()
        self.passed = 0
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        self.url = "net://127.0.0.1:%d:%d" % tuple(one.getsockname()[1] for one in listeners)
        for port, listener in zip(("control", "data"), listeners):
            threading.Thread(target=self.accept, args=(port, listener), daemon=True).start()

    def accept(self, port, listener):
        while True:
            sender = listener.accept()[0]
            threading.Thread(target=self.carry, args=(port, sender), daemon=True).start()

    def carry(self, port, sender):
        try:
            with sender, connect(self.relay, port) as relay:
                offsets = {sender: 0, relay: 0}
                while True:
                    source = select.select([sender, relay], [], [])[0][0]
                    self.is_open.wait()
                    data = source.recv(1 << 18)
                    count = self.cut(port, source is relay, offsets[source], data)
                    (sender if source is relay else relay).sendall(data[:count])
                    offsets[source] += len(data)
                    self.passed += len(data)
                    if not data or count is not None:
                        return
        except OSError:
            pass


def connect(relay, port):
    peer = socket.create_connection(("127.0.0.1", relay.ports[port]), timeout=120)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return peer


def text(value):
    return struct.pack("<I", len(value.encode())) + value.encode()


def frame(kind, payload=b""):
    return struct.pack("<IBBH", len(payload), kind, 0, 0) + payload


def greeting(port, version=1):
    return b"WEFT" + struct.pack("<HBB", version, port, 0)


def hello(host="h", name="s", path="", token="", key="0123456789abcdef", live=0):
    names = b"".join(map(text, (key, "", host, name, path)))
    return frame(2, text(token) + b"\0" + names + struct.pack("<IQQ", live, 0, 1 << 20))


def read_to_end(peer):
    with peer, peer.makefile("rb") as stream:
        return stream.read()


def read_frame(stream):
    size, kind = struct.unpack("<IBxxx", stream.read(8))
    return kind, stream.read(size)


def step(kind, payload=b"", trace=0):
    return frame(kind, struct.pack("<I", trace) + payload)


def open_trace(trace=0):
    note = '{"note":"trace","version":1,"host":"h","uuid":"%08x-0000-4000-8000-%s"}'
    return step(8, text(f"ust{trace}") + text(note % (trace, 12 * "0")), trace)


def viewer_request(command, payload=b""):
    """With no size in its header, as Trace Compass sends them."""
    return struct.pack(">QII", 0, command, 0) + payload


def open_session(relay, wrap=lambda peer: peer, **names):
    """The control and data connections of a sender that is written from docs/formats/wire.md."""
    control, data = wrap(connect(relay, "control")), wrap(connect(relay, "data"))
    control.sendall(greeting(CONTROL) + hello(**names))
    with control.makefile("rb") as stream:
        assert stream.read(16) == greeting(CONTROL) + frame(0)
        kind, welcome = read_frame(stream)
    assert kind == 3, welcome
    ticket = welcome[10:][: 4 + struct.unpack_from("<I", welcome, 10)[0]]
    data.sendall(greeting(DATA) + frame(4, text("") + ticket))
    with data.makefile("rb") as stream:
        assert stream.read(24) == greeting(DATA) + 2 * frame(0)
    return control, data


def record(puppet, url, count, *options, status=0):
    """Returns the recorder's standard error."""
    words = ["tracectl", "record", "-o", url, "-e", TICK, *options, "--", puppet]
    return run(*words, input=f"tick {count}\n", status=status).stderr


def check_ticks(folder, count, summary=None):
    """Each tick is there once, or is counted lost. Returns how many are lost."""
    trace = Trace(folder, summary)
    ticks = trace.values(TICK, "n")
    assert ticks == sorted(set(ticks)) and all(0 <= n < count for n in ticks)
    assert len(ticks) + trace.lost == count, (len(ticks), trace.lost, count)
    assert not trace.info["damage"] and "cut_off_time" not in trace.info, trace.info
    return trace.lost
