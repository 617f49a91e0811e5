import random
import sys
from pathlib import Path

from sessions import ctl, enter
from stm import SENT, chunks, convert, frames_of, record, use_model

enter(sys.argv[1])
program = sys.argv[2]
EVENTS = ["-e", "storm:*", "-e", "step:entry"]


def check(trace):
    last = {}
    for event in trace.events:
        fields = event["fields"]
        n = fields["n"]
        assert fields["tid"] == event["tid"] and fields["check"] == ~n, event
        assert "text" not in fields or fields["text"] == "-" * (n % 19) + str(n), event
        key = event["tid"], event["name"] == "storm:signal"
        assert n > last.get(key, -1), event
        last[key] = n


def storm(*options, arguments=()):
    use_model(*options)
    done, trace = record(*EVENTS, "--block-timeout=60s", "--", program, *arguments)
    numbers = [int(word) for word in done.stdout.split()]
    begun, finished = sum(numbers[0::2]), sum(numbers[1::2])
    print(options, begun, finished, len(trace.events), trace.lost)
    check(trace)
    sent, unplaced = map(int, SENT.search(done.stderr).groups())
    assert finished <= len(trace.events) + trace.lost == sent + unplaced <= begun
    trace.begun, trace.finished, trace.said = begun, finished, done.stderr
    return trace


for faults in ("migrate,gray", "stopped"):
    trace = storm("--model-faults", faults)
    assert trace.lost == 0 and ("counter was stopped" in trace.messages) == (faults == "stopped")

for seed, chance in enumerate((0.0005, 0.02)):
    trace = storm("--model-faults", f"drop={chance},migrate,seed={seed}")
    assert 0 < trace.lost < 0.9 * trace.begun and "FIFO overflowed" in trace.messages

trace = storm("--buffer-size", "32K")
assert trace.lost > len(trace.events) > 300 and "wrapped" in trace.messages

# Sixty threads come and go, and twice as many channels as run at once are enough.
trace = storm("--channels", "24", arguments=["jump"])
assert len(trace.events) >= trace.finished and "STM channels" not in trace.said
trace = storm("--channels", "1")
assert trace.lost == trace.begun - 1 - sum(e["pid"] != trace.events[0]["pid"] for e in trace.events)
assert "more threads than its 1 STM channels" in trace.said
assert "more threads than its 1 STM channels" in trace.messages

# Damage to the file.
whole = storm()
raw = Path("raw").read_bytes()
data = [offset for tag, offset, _ in chunks("raw") if tag == b"DATA"]
chance = random.Random(1)
place = chance.randrange(data[1], data[2] - 3000)
for damaged in (
    raw[: chance.randrange(len(raw) // 2, data[-1])],
    raw[:place] + chance.randbytes(300) + raw[place + 300 :],
    raw[: data[1] - 100] + raw[data[1] + 777 :],
):
    Path("damaged").write_bytes(damaged)
    trace = convert("damaged")
    check(trace)
    assert len(trace.events) + trace.lost == whole.begun
    assert 0 < trace.lost < 0.75 * whole.begun and "damaged or cut" in trace.messages

# Without the container's checksums and the recorder's counts.
frames = frames_of("raw")
place = chance.randrange(len(frames) // 4, len(frames) // 2) // 16 * 16
for damaged in (
    frames[:place] + chance.randbytes(4000) + frames[place + 4000 :],
    frames[:place] + frames[place + 4000 :],
    frames[place:],
):
    Path("damaged").write_bytes(damaged)
    trace = convert("damaged", "--binary", program)
    check(trace)
    assert trace.lost > 0 and whole.begun / 3 < len(trace.events) <= whole.begun - trace.lost

# Whatever is cut from the front, no event is moved to the start of the trace.
for share in range(1, 12):
    Path("damaged").write_bytes(frames[len(frames) * share // 16 // 16 * 16 :])
    trace = convert("damaged", "--binary", program)
    check(trace)
    assert trace.events[5]["time"] > 5, trace.events[:6]

# Two dumps of a sink that is still capturing, and the same file twice.
ctl("stm", "drain", "--every", "1ms", *EVENTS, "--", "sh", "-c", f"{program}; sleep 0.2; {program}")
assert sum(tag == b"DUMP" for tag, _, _ in chunks("weft.stm")) > 1
trace = convert("weft.stm")
check(trace)
assert trace.info["processes"] and len(trace.events) > 1.5 * whole.begun - trace.lost
assert len(convert("raw", "raw").events) == whole.begun
