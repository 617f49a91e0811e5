"""readers.py WORK: the limits in docs/formats/trace.md, docs/reading.md and docs/export.md."""

import json
import os
import shutil
import sys

from capped import accepted, refused
from forged_trace import INT, ForgedTrace, block


def ask(*words, **caps):
    lines = accepted(["tracectl", *words, "--json"], **caps).stdout.splitlines()
    return [json.loads(line) for line in lines]


def one_event(folder, field, body=b""):
    with ForgedTrace(folder) as trace:
        trace.emit(trace.declare("tick", field, unmarked=True), body)
    return folder


def write_tsdl(folder):
    """A forged trace has only notes. Repair writes the rest, if it has something to mend."""
    os.truncate(f"{folder}/metadata", os.path.getsize(f"{folder}/metadata") - 1)
    accepted(["tracectl", "repair", folder])


def metadata_size():
    one_event("large", {"name": "n", **INT}, bytes(4))
    for size in (2**30 + 1, 2**34):
        os.truncate("large/metadata", size)
        for command in ("info", "repair"):
            refused(["tracectl", command, "large"], "over the limit of 1.0 GiB")
    shutil.rmtree("large")


def type_depth():
    def nested(depth):
        field = {"name": "n", **INT}
        for _ in range(depth):
            field = {"name": "n", "kind": "struct", "members": [field]}
        return one_event(f"nested{depth}", field, bytes(4))

    assert len(ask("print", nested(64))) == 1
    refused(["tracectl", "print", nested(65)], "nested more than 64 deep")
    with ForgedTrace("brackets") as trace:
        trace.blocks.append(block('{"note":"class","fields":' + "[" * 5_000_000))
    refused(["tracectl", "print", "brackets"], "nested more than 200 deep")


def value_count():
    def array(count, element, name="n"):
        return {"name": name, "kind": "array", "count": count, "members": [element]}

    empty = {"kind": "struct"}
    assert ask("info", one_event("most", array(2**20 - 1, empty)))[0]["events"] == 1
    for folder, field in {
        "more": array(2**20, empty),
        "cubed": array(2**19, array(2**19, array(2**19, empty))),
        "long-name": array(2**32 - 1, empty, "n" * 1_000_000),
    }.items():
        refused(["tracectl", "print", one_event(folder, field)], "more than 1048576 values")
    refused(["tracectl", "print", one_event("wide", array(2**32, empty))], "out of range")


def sequence_length():
    items = {"name": "items", "kind": "list", "sequence": True, "members": [INT]}
    (event,) = ask("print", one_event("longest", items, b"\xff\xff" + bytes(4 * 65535)))
    assert len(event["fields"]["items"]) == 65535
    refused(["tracectl", "print", one_event("short", items, b"\xff\xff")], "do not match")


def many_classes_and_fields():
    count = 40_000
    with ForgedTrace("classes") as trace:
        for line in range(count):
            trace.emit(trace.declare("tick", line=line))
    assert ask("export", "classes", "-o", "classes.html", seconds=3)[0]["events"] == count

    # The TSDL gives each of these a name of its own.
    with ForgedTrace("fields") as trace:
        trace.declare("tick", *[{"name": "-", "kind": "bool"}] * count)
    write_tsdl("fields")
    assert f"___{count};" in open("fields/metadata").read()


def label_range():
    """A range that passes the end of its integer is cut there, for babeltrace2's sake."""
    for signed, value in ((False, 250), (True, 120)):
        labels = [{"name": "high", "value": value, "span": 10}]
        field = {"name": "e", "kind": "enum", "size": 1, "signed": signed, "labels": labels}
        folder = one_event(f"range{value}", field, bytes([value + 5]))
        write_tsdl(folder)
        assert '"high"' in accepted(["babeltrace2", folder]).stdout


def deep_calls():
    depth = 100_000
    with ForgedTrace("deep") as trace:
        down, leaf = trace.function("down"), trace.function("leaf")
        for level in range(depth):
            trace.emit(down, depth=level)
        for _ in range(depth // 2):
            trace.emit(leaf, depth=depth)
            trace.emit(leaf + 1, depth=depth)
        for level in reversed(range(depth)):
            trace.emit(down + 1, depth=level)
    assert [row["calls"] for row in ask("report", "deep")] == [depth, depth // 2]
    assert len(ask("slowest", "deep", "-e", "leaf", "-n", 1)[0]["callers"]) == 32
    assert len(ask("tree", "deep", "--tail", "--depth", 2, "-e", "leaf")) == 30
    lines = accepted(["tracectl", "tree", "deep", "--depth", 2000]).stdout.splitlines()
    assert len(lines) > 2000 and max(map(len, lines)) < 200
    folded = accepted(["tracectl", "export", "deep", "--format", "folded", "-o", "-"]).stdout
    assert len(folded.splitlines()) == 1001 and "[deeper]" in folded
    assert ask("export", "deep", "-o", "deep.html")[0]["bytes"] < 20_000_000


def many_threads():
    count = 50_000
    with ForgedTrace("threads") as trace:
        work = trace.function("work")
        for tid in range(count):
            trace.emit(work, tid=tid)
            trace.emit(work + 1, tid=tid)
    tids = ",".join(map(str, range(20_000)))
    assert ask("report", "threads", "--tid", tids)[0]["calls"] == 20_000
    assert len(accepted(["tracectl", "tree", "threads"]).stdout.splitlines()) == 3 * count - 1


def many_processes_and_gaps():
    count = 50_000
    with ForgedTrace("gaps") as trace:
        for index in range(1, count):
            trace.note("process", index=index, pid=100 + index)
            trace.gap(stream=1)
    accepted(["tracectl", "tree", "gaps"], seconds=2)


def many_streams_and_chunks():
    with ForgedTrace("streams") as trace:
        tick = trace.declare("tick")
        for stream in range(1000):
            trace.emit(tick)
            trace.flush(stream)
    for chunk in range(300):
        with ForgedTrace(f"chunks/{chunk}", start_time=1000 + 10 * chunk) as trace:
            trace.emit(trace.declare("tick"))
    for folder, events in (("streams", 1000), ("chunks", 300)):
        few_files = ["sh", "-c", f"ulimit -n 64 && exec tracectl print {folder}"]
        assert len(accepted(few_files).stdout.splitlines()) == events


def folder_depth():
    one_event("top/" + "d/" * 17, {"name": "n", **INT}, bytes(4))
    assert len(ask("print", "top/d")) == 1
    refused(["tracectl", "print", "top"], "up to 16 folders below")


def names_and_options():
    with ForgedTrace("names") as trace:
        for name in ("a" * 1000, "f" + "<" * 300_000 + ">" * 300_000):
            entry = trace.function(name)
            trace.emit(entry)
            trace.emit(entry + 1)
    assert len(ask("report", "names", "-e", "*a" * 1000)) == 1
    assert ask("report", "names", "-e", "*a" * 1000 + "*b") == []
    assert len(ask("slowest", "names", "-n", 100_000)) == 2
    for count in (100_001, 2**63):
        refused(["tracectl", "slowest", "names", "-n", count], "from 1 to 100000")
    assert len(ask("tree", "names", "--tail", 2**63, "--depth", 2**63)) == 2
    refused(["tracectl", "print", "names", "--since", "+1000000d"], "too large")


shutil.rmtree(sys.argv[1], ignore_errors=True)
os.mkdir(sys.argv[1])
os.chdir(sys.argv[1])
for check in (
    metadata_size,
    type_depth,
    value_count,
    sequence_length,
    many_classes_and_fields,
    label_range,
    deep_calls,
    many_threads,
    many_processes_and_gaps,
    many_streams_and_chunks,
    folder_depth,
    names_and_options,
):
    check()
