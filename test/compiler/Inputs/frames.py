"""Reads babeltrace2's output. Each exit must have its entry's frame, and a callee a lower one."""

import re
import sys

stack, calls = [], 0
for line in sys.stdin:
    name, role, frame = re.search(r"app:(\S+):(\w+): .*frame = (\w+)", line).groups()
    frame = int(frame, 0)
    if role == "entry":
        assert not stack or 0 < (stack[-1][1] - frame) % 2**32 < 2**20, (line, stack)
        stack.append((name, frame))
        calls += 1
    else:
        assert stack.pop() == (name, frame), line
assert not stack
print(calls, "calls nest")
