"""Loading Duktape's calls into a private ClickHouse, and asking it beside the local readers."""

import contextlib
import http.client
import itertools
import json
import shutil
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import BinaryIO, Iterator
from urllib.parse import quote

import duktape
from harness import ROOT, TRACECTL, Bench, Words, folder_size, remove, run
from readers import wall_time

CALLS_IN_A_ROUND = 132_000
SMALL, LARGE = 5_000_000, 100_000_000
CHUNKS = 100
MEMORY_LIMIT = 256e6


class Server:
    def __init__(self, port: int) -> None:
        self.port = port
        self.names = (f"run{number}" for number in itertools.count())

    def words(self, database: str) -> Words:
        return ["--clickhouse", f"http://127.0.0.1:{self.port}", "--database", database]

    def send(self, sql: str, data: Path | None = None, to: BinaryIO | None = None) -> str:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, blocksize=1 << 20)
        with contextlib.closing(connection), open(data or "/dev/null", "rb") as body:
            headers = {"Content-Length": str(data.stat().st_size if data else 0)}
            connection.request("POST", "/?query=" + quote(sql), body, headers)
            reply = connection.getresponse()
            if reply.status != 200:
                sys.exit(f"bench: {sql} failed: {reply.read().decode()}")
            if to is not None:
                shutil.copyfileobj(reply, to, 1 << 20)
            return reply.read().decode()

    def bytes_in(self, database: str, table: str) -> int:
        parts = f"system.parts WHERE active AND database = '{database}' AND table = '{table}'"
        return int(self.send(f"SELECT sum(bytes_on_disk) FROM {parts}"))

    def count(self, table: str) -> int:
        return int(self.send(f"SELECT count() FROM {table}"))


@contextlib.contextmanager
def serve(folder: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = [a.getsockname()[1], b.getsockname()[1]]
    script = [str(word) for word in (ROOT / "scripts" / "clickhouse", folder, *ports)]
    child = subprocess.Popen(script, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while True:
            if child.poll() is not None:
                sys.exit(f"bench: {' '.join(script)} failed")
            with contextlib.suppress(ConnectionError):
                Server(ports[0]).send("SELECT 1")
                break
            time.sleep(0.1)
        yield Server(ports[0])
    finally:
        child.kill()
        child.wait()
        remove(folder)


def record(bench: Bench, trace: Path, calls: int) -> Path:
    words = [duktape.build_one(bench, "weft"), *duktape.arguments(-(-calls // CALLS_IN_A_ROUND))]
    run([TRACECTL, "record", "-o", trace, "--", *words])
    return trace


def load_time(server: Server, trace: Path, *options: str) -> float:
    database = next(server.names)
    seconds = wall_time([TRACECTL, "load-fleet", trace, *server.words(database), *options])
    server.send(f"DROP DATABASE {database}")
    return seconds


def ready_made_time(server: Server, rows: Path) -> float:
    server.send("CREATE TABLE small.copy AS small.call_rows")
    run(["cat", rows], quiet=True)
    start = time.perf_counter()
    server.send("INSERT INTO small.copy FORMAT Native", rows)
    seconds = time.perf_counter() - start
    server.send("DROP TABLE small.copy")
    return seconds


def measure_loading(bench: Bench, server: Server, folder: Path) -> None:
    trace, rows = record(bench, folder / "small", SMALL), folder / "rows"
    run([TRACECTL, "load-fleet", trace, *server.words("small")])
    calls = server.count("small.calls")
    with open(rows, "wb") as file:
        server.send("SELECT * FROM small.call_rows FORMAT Native", to=file)
    server.send("TRUNCATE TABLE small.call_rows")
    candidates = {
        "load-fleet": partial(load_time, server, trace),
        "the same rows, ready-made from a file": partial(ready_made_time, server, rows),
        "load-fleet --min-duration 1ms": partial(load_time, server, trace, "--min-duration", "1ms"),
    }
    seconds = bench.interleave(candidates, min(bench.rounds, 3))
    for name, value in seconds.items():
        bench.show(name, f"{calls / value / 1e6:.2f} M calls/s")
    share = seconds["the same rows, ready-made from a file"] / seconds["load-fleet"]
    bench.require("loading, of the rate from a file", f"{share:.2f}", "at least 0.5", share >= 0.5)
    bench.show("bytes sent for a call", f"{rows.stat().st_size / calls:.0f}")
    rows.unlink()


def measure_chunks(bench: Bench, server: Server, folder: Path) -> None:
    """What a chunk costs beside its calls. Each has all of Duktape's functions."""
    for number in range(CHUNKS):
        record(bench, folder / "chunks" / str(number), 1)
    words: Words = [TRACECTL, "load-fleet", folder / "chunks", "--min-duration", "1h"]
    seconds = run([*words, *server.words("chunks")]).wall
    totals = server.count("chunks.totals")
    bench.show("a chunk of one round, with only totals", f"{1e3 * seconds / CHUNKS:.0f} ms")
    bench.show("  its rows of totals", f"{totals / CHUNKS:.0f}")
    size = server.bytes_in("chunks", "total_rows")
    bench.show("  bytes stored for each", f"{size / totals:.0f}")


def peak_memory(words: Words) -> int:
    """All that is resident, libraries too."""
    child = subprocess.Popen([str(word) for word in words], stderr=subprocess.DEVNULL)
    peak = 0
    while child.poll() is None:
        for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peak = int(line.split()[1]) * 1024
        time.sleep(0.02)
    if child.returncode != 0:
        sys.exit(f"bench: {' '.join(map(str, words))} failed")
    return peak


def load_large(bench: Bench, server: Server, trace: Path) -> None:
    start = time.perf_counter()
    peak = peak_memory([TRACECTL, "load-fleet", trace, *server.words("large")])
    seconds, calls = time.perf_counter() - start, server.count("large.calls")
    bench.show(f"loading {calls / 1e6:.1f} M calls", f"{calls / seconds / 1e6:.2f} M calls/s")
    bench.require(
        "  the loader's memory", f"{peak / 1e6:.0f} MB", "under 256 MB", peak < MEMORY_LIMIT
    )
    bench.show("  bytes stored for a call", f"{server.bytes_in('large', 'call_rows') / calls:.1f}")
    size = server.bytes_in("large", "total_rows") / server.count("large.total_rows")
    bench.show("  bytes stored for a row of totals", f"{size:.0f}")
    bench.show("  bytes for a call in the trace", f"{folder_size(trace) / calls:.1f}")


def measure_questions(bench: Bench, server: Server, trace: Path) -> None:
    while server.count("system.merges") > 0:
        time.sleep(1)
    places = {"local": [trace], "fleet": server.words("large")}
    answers = [run([TRACECTL, "report", "--json", *place]).stdout for place in places.values()]
    if answers[0] != answers[1]:
        sys.exit("bench: the fleet's report differs from the local one")
    rows = map(json.loads, answers[0].splitlines())
    common = max((row["calls"], row["function"]) for row in rows)[1]
    for question in ("report", "slowest -n 10", f"report -e {common} --filter thr!=0"):
        commands = {name: [TRACECTL, *question.split(), *place] for name, place in places.items()}
        timed = {name: partial(wall_time, words) for name, words in commands.items()}
        seconds = bench.interleave(timed, min(bench.rounds, 3))
        figure = f"{seconds['fleet']:.2f} s, {seconds['local']:.2f} s"
        if question == "report":
            is_faster = seconds["fleet"] < seconds["local"]
            bench.require("report, in the server and locally", figure, "faster", is_faster)
        else:
            bench.show(question, figure)


def measure(bench: Bench) -> None:
    folder = bench.work / "fleet"
    folder.mkdir(exist_ok=True)
    try:
        with serve(folder / "server") as server:
            measure_loading(bench, server, folder)
            measure_chunks(bench, server, folder)
            trace = record(bench, folder / "large", LARGE)
            load_large(bench, server, trace)
            measure_questions(bench, server, trace)
    finally:
        remove(folder)
