"""Private ClickHouse servers, a proxy that spoils their answers, and traces to load into them."""

import ctypes
import http.client
import http.server
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import unquote

import sessions
from recording import Process, run, wait_until
from sessions import ctl

INPUTS = Path(__file__).resolve().parent
SCRIPT = INPUTS.parents[2] / "scripts" / "clickhouse"
SKEW = 50_000_000  # Each sender, and each snapshot, measures its own clock against the wall's.
FLEET_KEYS = ("host", "build", "start", "chunk", "chunks")


def enter():
    for name in ("CLICKHOUSE_USER", "CLICKHOUSE_PASSWORD"):
        os.environ.pop(name, None)
    return sessions.enter(sys.argv[1])


def run_all(tests, *arguments):
    for test in tests:
        if not sys.argv[2:] or test.__name__ in sys.argv[2:]:
            print(test.__name__, flush=True)
            test(*arguments)


def free_ports(count):
    """Below those that the kernel gives to connections, so that one stays free over a restart."""
    ports = []
    while len(ports) < count:
        port = 20000 + int.from_bytes(os.urandom(2), "little") % 12000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports += [port] * (port not in ports)
    return ports


def post(port, path, body, headers={}):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=240)
    try:
        connection.request("POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


class Server:
    def __init__(self, folder):
        self.folder = Path(folder).absolute()
        self.port, self.tcp_port = free_ports(2)
        self.url = f"http://127.0.0.1:{self.port}"

    def configure(self, part, xml):
        (self.folder / f"{part}.d").mkdir(parents=True, exist_ok=True)
        (self.folder / f"{part}.d" / "test.xml").write_text(f"<yandex>{xml}</yandex>")

    def start(self):
        words = [SCRIPT, self.folder, str(self.port), str(self.tcp_port)]
        self.popen = subprocess.Popen(words, stdout=subprocess.DEVNULL)

        def answers():
            assert self.popen.poll() is None, (self.folder / "server.log").read_text()
            try:
                return post(self.port, "/", "SELECT 1")[0] == 200
            except OSError:
                return False

        wait_until(answers)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def sql(self, statement):
        status, text = post(self.port, "/", statement.encode())
        assert status == 200, (statement, text)
        return text.decode(errors="replace").strip()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Proxy:
    """`spoil(request)` may answer in the server's place, with a status and a body, or with DROP.
    `request.forward()` gives the server's answer, and `request.text` is the statement."""

    DROP = object()

    def __init__(self, server, spoil):
        class Request(http.server.BaseHTTPRequestHandler):
            def forward(self):
                return post(server.port, self.path, self.body, dict(self.headers))

            def do_POST(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"]))
                is_insert = "query=" in self.path
                self.text = unquote(self.path) if is_insert else self.body.decode()
                try:
                    answer = spoil(self) or self.forward()
                    if answer is not Proxy.DROP:
                        self.send_response(answer[0])
                        self.send_header("Content-Length", str(len(answer[1])))
                        self.end_headers()
                        self.wfile.write(answer[1])
                except OSError:
                    pass

            def log_message(self, *_):
                pass

        self.listener = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Request)
        self.url = f"http://127.0.0.1:{self.listener.server_port}"

    def __enter__(self):
        threading.Thread(target=self.listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown()
        self.listener.server_close()


class Fleet:
    """One database."""

    def __init__(self, server, database):
        self.server, self.database = server, database
        self.words = self.through(server)

    def through(self, server):
        return ["--clickhouse", server.url, "--database", self.database]

    def load(self, folder, *options, via=None, **popen):
        words = self.through(via or self.server)
        return ctl("load-fleet", folder, *words, *options, **popen).stderr

    def ask(self, *words):
        return ask(*words, *self.words)

    def count(self, table, condition="1"):
        return int(
            self.server.sql(f"SELECT count() FROM {self.database}.{table} WHERE {condition}")
        )

    def check(self, folder, *words, only=(), status=0, skew=0):
        """The fleet answers as the local reader does. Returns that answer."""
        local = ask(*words, folder, status=status)
        remote = [without(row, FLEET_KEYS) for row in self.ask(*words, *only)]
        if words[0] == "report":
            local, remote = (sorted(rows, key=json.dumps) for rows in (local, remote))
        assert len(local) == len(remote), (words, len(local), len(remote))
        for ours, theirs in zip(remote, local):
            assert is_same(ours, theirs, skew), (words, ours, theirs)
        return local

    def check_all(self, folder, **options):
        assert self.check(folder, "report", **options)
        assert self.check(folder, "report", "--by", "n", **options)
        assert self.check(folder, "slowest", "-n", 30, **options)
        assert self.check(folder, "slowest", "-e", "Handle", **options)


def ask(*words, status=0):
    return [json.loads(line) for line in ctl(*words, "--json", status=status).stdout.splitlines()]


def without(row, keys):
    return {key: value for key, value in row.items() if key not in keys}


def is_same(a, b, skew):
    """`skew` is how far times may differ."""
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(is_same(x, y, skew) for x, y in zip(a, b))
    if not isinstance(a, dict) or not isinstance(b, dict):
        return a == b
    return a.keys() == b.keys() and all(
        abs(a[key] - b[key]) <= skew if key == "time" else is_same(a[key], b[key], skew)
        for key in a
    )


def build_shop(release=1):
    """Releases share a path, as they do in a fleet, so each is run before the next is built."""
    flags = ["-std=c++20", "-O2", "-pthread", f"-DRELEASE={release}", "-Wl,--build-id"]
    Path("shop").unlink(missing_ok=True)
    run("weft-c++", *flags, INPUTS / "shop.cpp", "-o", "shop")
    return Path("shop").absolute()


def start_session(name, *create, **options):
    ctl("create", name, *create, **options)
    channel = ["--blocking-timeout", "inf", "--deref", "all"]
    ctl("enable-channel", "-u", "channel0", *channel, **options)
    ctl("enable-event", "-u", "-a", **options)
    ctl("start", **options)


def record_chunks(name, shop, script):
    """A rotated session. Each "|" in the script is a rotation. Returns its chunks."""
    with sessions.Daemon():
        start_session(name, "-o", name)
        with Process(shop) as program:
            for line in script:
                if line == "|":
                    ctl("rotate")
                else:
                    assert program.ask(line) == "done"
            program.finish()
        ctl("destroy")
    return chunks_of(name)


def chunks_of(session):
    return sorted(Path(session, "archives").iterdir(), key=lambda p: int(p.name.split("-")[-1]))


def copy_chunks(chunks, session):
    for chunk in chunks:
        shutil.copytree(chunk, Path(session, "archives", chunk.name), dirs_exist_ok=True)
    return session


def shift_clock(trace, copy, nanos, earlier_start=0):
    """A copy, as if the wall clock had shown that much more. Another start makes another chunk."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    for file in shutil.copytree(trace, Path(copy)).rglob("metadata"):
        first_block = rb'(?s)(.*?"start_time":)(\d+)(,"epoch_offset":)(-?\d+)(\} )\w{16}(.*)'
        head, start, key, offset, end, rest = re.fullmatch(first_block, file.read_bytes()).groups()
        block = b"%s%d%s%d%s" % (head, int(start) - earlier_start, key, int(offset) + nanos, end)
        file.write_bytes(b"%s%016x%s" % (block, xxh3(block, len(block)), rest))


def add_empty_batches(fleet):
    """More than a query lists, so that it must leave the choice of batches to the server."""
    columns = "batch_ids, batch_tables, batch_provisional, batch_starts, batch_finishes"
    for table in (0, 1):
        fleet.server.sql(
            f"INSERT INTO {fleet.database}.loads (day, chunk, start, finish, {columns}) "
            f"SELECT today(), number * 2 + {table + 1}, {2**62}, {2**62}, "
            f"[number], [{table}], [0], [0], [{2**62}] FROM numbers(6000)"
        )
