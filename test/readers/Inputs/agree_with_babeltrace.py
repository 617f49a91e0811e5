"""Works out counts and times from babeltrace2's output alone, and compares tracectl's with them.

The program traced has integer arguments only, and leaves every call by a return or an exception.
"""
import collections
import json
import re
import subprocess
import sys

LINE = re.compile(
    r"\[(\d+)\] \S+ \S+ (.*?): \{ vpid = (\d+),.*?\}, \{ vtid = (\d+),.*?\}, \{(.*)\}$"
)


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert done.stderr == "", done.stderr
    return done.stdout.splitlines()


def tracectl(*words):
    return [json.loads(line) for line in run("tracectl", *words, sys.argv[1], "--json")]


events = []
for line in run("babeltrace2", "--clock-cycles", sys.argv[1]):
    time, name, pid, tid, payload = LINE.match(line).groups()
    fields = {key: int(value) for key, value in re.findall(r"(\w+) = (-?\d+)(?=,| $)", payload)}
    events.append((int(time), int(pid), int(tid), name, fields))

printed = tracectl("print")
assert [e["time"] for e in printed] == sorted(e["time"] for e in printed)
start = events[0][0] - printed[0]["time"]
ours = [
    (e["time"] + start, e["pid"], e["tid"], e["name"],
     {key: value for key, value in e["fields"].items() if isinstance(value, int)})
    for e in printed
]
assert sorted(ours, key=lambda e: e[:4]) == sorted(events, key=lambda e: e[:4])
assert tracectl("info")[0]["events"] == len(events)

stacks = collections.defaultdict(list)
sums = collections.defaultdict(collections.Counter)
durations = collections.defaultdict(list)
for time, pid, tid, name, fields in events:
    function, role = name.split(":", 1)[1].rsplit(":", 1)
    stack = stacks[pid, tid]
    if role == "entry":
        stack.append({"function": function, "begin": time, "children": 0})
        continue
    call = stack.pop()
    assert call["function"] == function and "tail" not in fields
    duration = time - call["begin"]
    durations[function].append(duration)
    sums[function].update(calls=1, throws=role == "unwind", self_ns=duration - call["children"])
    if all(caller["function"] != function for caller in stack):
        sums[function]["total_ns"] += duration
    if stack:
        stack[-1]["children"] += duration

rows = {row["function"]: row for row in tracectl("report")}
assert rows.keys() == sums.keys(), (rows.keys(), sums.keys())
for function, row in rows.items():
    for key in ("calls", "throws", "total_ns", "self_ns"):
        assert row[key] == sums[function][key], (function, key)
    ordered = sorted(durations[function])
    assert row["max_ns"] == ordered[-1]
    for percent in (50, 90, 99):
        true = ordered[-(-len(ordered) * percent // 100) - 1]
        assert abs(row[f"p{percent}_ns"] - true) <= true * 0.008, (function, percent)

everything = sorted((d for some in durations.values() for d in some), reverse=True)
assert [call["duration_ns"] for call in tracectl("slowest", "-n", "50")] == everything[:50]
assert sorted((call["duration_ns"] for call in tracectl("tree")), reverse=True) == everything
print(f"{len(events)} events and {len(rows)} functions agree")
