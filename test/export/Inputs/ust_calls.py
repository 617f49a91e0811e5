"""Pairs babeltrace2's function events as Trace Compass does, and counts the calls by name."""

import collections
import re
import sys

names = dict(line.rstrip("\n").split(" T ") for line in open(sys.argv[1]))
stacks = collections.defaultdict(list)
calls = collections.Counter()
for line in sys.stdin:
    found = re.search(r"func_(entry|exit): .*?vtid = (\d+).*? addr = 0x(\w+)", line)
    if not found:
        continue
    kind, tid, address = found.groups()
    if kind == "entry":
        stacks[tid].append(address)
    else:
        assert stacks[tid].pop() == address, line
        calls[names[address.lower().zfill(16)]] += 1
assert not any(stacks.values()), "a call has no exit"
for name, count in sorted(calls.items()):
    print(name, count)
