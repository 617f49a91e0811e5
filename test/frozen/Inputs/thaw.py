"""thaw.py WORK: every frozen sample gives the answers that it gave when it was made."""

import json
import platform
import sys
from pathlib import Path

from fleets import Server, post
from questions import ask_files, ask_fleet
from recording import record, run
from sessions import enter


def assert_kept(old, new, where):
    """Keys may have been added since."""
    if isinstance(old, dict):
        for key in old:
            assert_kept(old[key], new[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert len(old) == len(new), where
        for index, pair in enumerate(zip(old, new)):
            assert_kept(*pair, f"{where}[{index}]")
    else:
        assert old == new, (where, old, new)


def restore(server, sample):
    server.sql("CREATE DATABASE weft")
    for statement in (sample / "tables.sql").read_text().split(";\n")[:-1]:
        server.sql(statement)
    for rows in sample.glob("*.native"):
        insert = f"INSERT INTO weft.{rows.stem} FORMAT Native\n".encode()
        assert post(server.port, "/", insert + rows.read_bytes())[0] == 200


samples = sorted(path.parent for path in Path(__file__).absolute().parent.glob("*/answers.json"))
assert samples
work = enter(sys.argv[1])
for sample in samples:
    expected = json.loads((sample / "answers.json").read_text())
    with Server(work / sample.name) as server:
        restore(server, sample)
        assert_kept(expected, {**ask_files(sample), **ask_fleet(server)}, sample.name)

    if platform.machine() == "x86_64":
        run("weft-c++", sample / "sample.o", "-o", "sample")
        _, trace = record("again", "./sample")
        same = [
            {key: event[key] for key in ("name", "fields")} for event in expected["print recording"]
        ]
        assert_kept(same, trace.events, "sample.o")
