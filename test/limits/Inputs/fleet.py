"""Questions past their limits, and a server of the test's own whose answers are past theirs."""

import contextlib
import http.server
import itertools
import json
import sys
import threading
from pathlib import Path

import capped


def declare(number):
    """A function whose one argument is of an enum that no other has."""
    labels = [{"name": f"k{n}", "value": 10**15 * number + n} for n in range(50)]
    field = {"name": "n", "kind": "enum", "size": 8, "labels": labels}
    note = {"note": "class", "provider": "a", "subject": f"f{number}", "role": "entry"}
    return f"{number}\t{json.dumps(note | {'fields': [field]}).encode().hex().upper()}\n"


def fleet_of(functions):
    """Answers as a database does that has these functions, and no calls."""

    def answer(statement):
        for words, rows in (
            ("system.tables", lambda: b"schema_version".hex().upper() + "\n"),
            ("max(version)", lambda: "1\t\n"),
            ("any(note)", lambda: "".join(map(declare, range(1, functions + 1)))),
        ):
            if words in statement:
                return 200, [rows().encode()]
        return 200, []

    return answer


@contextlib.contextmanager
def server(answer):
    """`answer(statement)` gives a status and the parts of a body. Yields the options for it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            status, parts = answer(self.rfile.read(int(self.headers["Content-Length"])).decode())
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.end_headers()
                for part in parts:
                    self.wfile.write(part)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield ["--clickhouse", f"http://127.0.0.1:{listener.server_port}"]
        listener.shutdown()


def filters():
    def shifts(depth):
        """The SQL for a shift repeats its right side, so each level multiplies it."""
        return "(1 << (n && " * depth + "n" + "))" * depth

    with server(fleet_of(1)) as options:
        report = ["tracectl", "report", *options, "-f"]
        capped.accepted([*report, "-n" + " | n" * 127])
        for count in (128, 5000):
            capped.refused([*report, "n" + " | n" * count], "256 operands and operators")
        capped.accepted([*report, shifts(4)])
        capped.refused([*report, shifts(14)], "over 1.0 MiB of SQL")
    for functions, run, cause in ((500, capped.accepted, []), (1500, capped.refused, ["with -e"])):
        with server(fleet_of(functions)) as options:
            run(["tracectl", "report", *options, "-f", 'n == "k*"'], *cause)


def answers():
    def endless(part):
        return itertools.repeat(part * (65536 // len(part)))

    error = b"Code: 241. DB::Exception: Out of memory. (MEMORY_LIMIT_EXCEEDED)\n"
    framed = b"\r\n__exception__\r\ntag\r\n%s%d tag\r\n__exception__\r\n" % (error, len(error))
    for status, parts, cause in (
        (200, endless(b"<p>Hello</p>"), "does not answer as ClickHouse does"),
        (503, endless(b"Busy. "), "status 503: Busy."),
        (500, itertools.chain([error], endless(b"and so on ")), "Out of memory"),
        (200, [b"1\n" * 500_000, framed], "answer: Out of memory. (MEMORY_LIMIT_EXCEEDED) (code"),
        (200, endless(b"1\n"), "select less"),
        (308, [], "a redirect is not followed"),
        (413, [b"<html>"], "take requests of 64 MiB"),
    ):
        if cause == "select less" and capped.IS_SANITIZED:
            continue  # Only the cap on memory ends it soon.
        with server(lambda _: (status, parts)) as options:
            capped.refused(["tracectl", "report", *options], cause)


def names_and_files(folder):
    with server(fleet_of(1)) as options:
        report = ["tracectl", "report", *options]
        capped.accepted([*report, "--database", 100 * "d"])
        for size in (101, 100_000):
            capped.refused([*report, "--database", size * "d"], "at most 100")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "credentials").write_text("me:" + (64 << 10) * "p")
        for file in (folder / "credentials", "/dev/zero"):
            capped.refused([*report, "--credentials", file], "64.0 KiB")


filters()
answers()
names_and_files(Path(sys.argv[1]))
