import sys
from pathlib import Path

from recording import record

program = sys.argv[1]
data = Path(program + ".data")
data.unlink(missing_ok=True)
done, trace = record(program + ".trace", "-e", "mark:entry", "-e", "spin:entry", program, data)
assert data.read_text() == "mine\n"

marks = [event for event in trace.events if event["name"] == "app:mark:entry"]
assert all(mark["pid"] == mark["tid"] == mark["fields"]["pid"] for mark in marks), marks
assert sorted(mark["fields"]["who"] for mark in marks) == sorted(
    ["parent", "parent", "fork", "_Fork", "raw clone", "handler's child", "spawned", "spawned"]
    + ["daemon", "daemon's child"]
), marks
assert trace.lost == 2  # The two children that ran on their parent's thread.
assert trace.values("app:spin:entry", "n") == list(range(int(done.stdout)))
