import os
import random
import re
import shutil
import signal
import sys
from pathlib import Path

from recording import Process, Trace, run, wait_until
from sessions import INPUTS, Daemon, ask, build, ctl, enter, refused, start_session
from stm import convert, converted_packets, data_packets, frames_of, record, use_model

enter(sys.argv[1])
emitter, puppet = build("emitter"), build("puppet")
run("weft-cc", "-O2", "-shared", "-fPIC", INPUTS / "work_library.c", "-o", "a.so")

assert "first run `tracectl use-hardware stm --model`" in refused("stm", "drain", "--model")
assert "software model" in ctl("use-hardware", "stm", "--model").stdout
assert ask("use-hardware")[0]["model"]
done, trace = record("-e", "load:*", emitter, 2, 3000)
assert "6000 events, 0 lost, sent to the software model" in done.stderr
assert sorted(trace.values("load:event", "n")) == sorted(2 * list(range(3000)))
assert (
    "software model" in trace.messages
    and "emitter 2 3000  (exited with 0)" in ctl("info", "converted").stdout
)
assert "stm drain" in ctl("info").stdout
assert "is empty" in refused("stm", "drain")
assert "use-hardware none" in refused("record", "--min-duration", "1ms", emitter, 1, 1)
assert "use-hardware none" in refused("record", "-t", "callstack-user", emitter, 1, 1)

# OpenCSD's own deformatter and lister agree on the model's frames.
Path("snapshot").mkdir()
for name, text in {
    "snapshot.ini": "[snapshot]\nversion=1.0\n[device_list]\nd=stm.ini\n"
    "[trace]\nmetadata=trace.ini",
    "stm.ini": "[device]\nname=S\nclass=trace_source\ntype=STM\n[regs]\nSTMTCSR(0x3A0)=0x100007",
    "trace.ini": "[trace_buffers]\nbuffers=b\n[b]\nname=B\nfile=bin\nformat=coresight\n"
    "[source_buffers]\nS=B",
}.items():
    Path("snapshot", name).write_text(text + "\n")
Path("snapshot/bin").write_bytes(frames_of("raw"))
listed = list(data_packets(run("trc_pkt_lister", "-ss_dir", "snapshot", "-logstdout").stdout))
assert len(listed) > 18000 and converted_packets("raw") == listed

# A file from a probe, with the binaries or a saved schema.
ctl("record", "-e", "tick:entry", "-e", "loaded", puppet, input="tick 5\nload ./a.so\ntick 5\n")
ctl("stm", "schema", "-o", "recorded.schema")
ctl("stm", "schema", "-o", "built.schema", puppet, "a.so")
ctl("stm", "drain", "-o", "raw")
whole = convert("raw")
assert whole.counts["app:tick:entry"] == 10 and len(whole.counts) > 1
Path("probe.bin").write_bytes(frames_of("raw"))
run("strip", puppet, "-o", "stripped")
for schema in (
    ["--schema", "recorded.schema"],
    ["--schema", "built.schema"],
    ["--binary", "stripped", "--binary", "a.so"],
):
    trace = convert("probe.bin", *schema)
    assert [{**event, "time": 0} for event in trace.events] == [
        {**e, "time": 0} for e in whole.events
    ]
trace = convert("probe.bin", "--binary", puppet)
assert trace.lost == len(whole.events) - 10 and "for want of the schema" in trace.messages

# None of these touches the output.
shutil.rmtree("weft.trace")
Path("noise").write_bytes(random.Random(1).randbytes(300_000))
Path("empty").touch()
Path("newer").write_bytes(b"WEFTSTMR\2\0\0\0\0\0\0\0")
for words, cause in [
    (["probe.bin"], "has no schema; give the programs"),
    (["probe.bin", "--binary", emitter], "the schema is wrong"),
    (["probe.bin", "--binary", "/bin/sh"], "has no probes"),
    (["probe.bin", "--schema", "noise"], "is neither a program"),
    (["probe.bin", "--trace-id", "0x11"], "with that trace id"),
    (["raw", "--master", "1"], "no record of Weft's from those masters"),
    (["noise"], "noise is not STP"),
    (["--packets", emitter], "is not STP"),
    (["empty"], "empty is empty"),
    (["newer"], "update Weft"),
    (["built.schema"], "give it as --schema"),
    (["."], "without a snapshot.ini"),
    (["absent"], "absent: No such file"),
]:
    assert cause in refused("stm", "convert", *words), cause
assert not Path("weft.trace").exists()
ctl("record", emitter, 1, 1)
assert "noise is in the way" in refused("stm", "drain", "-o", "noise")
assert "cannot write absent/raw" in refused("stm", "drain", "-o", "absent/raw")
assert "is not one of drop=" in refused("use-hardware", "stm", "--model", "--model-faults", "x")

# A program that is killed has sent all its events. So has one that closes its descriptors, or
# enters a sandbox.
use_model()
for orders, status in (("raise 9", 137), ("close", 0), ("sandbox 1", 0)):
    _, trace = record(
        "-e", "tick:entry", puppet, input=f"tick 700\n{orders}\ntick 50\n", status=status
    )
    assert (len(trace.events), trace.lost) == (700 if status else 750, 0), orders

# A running process, recorded twice.
use_model()
with Process(puppet) as target:
    target.ask("tick 1")
    for _ in range(2):
        with Process("tracectl", "record", "-e", "puppet:*", "-p", target.pid) as recorder:
            wait_until(lambda: target.ask("recorded") == "1")
            assert "stop that first" in refused("use-hardware", "none")
            assert [target.ask("recorded") for _ in range(6)] == 6 * ["1"]
            assert "7 events, 0 lost" in recorder.finish(signal.SIGINT)
        ctl("stm", "drain")
        assert len(convert("weft.stm").events) == 7

# A session, and back to rings.
with Daemon():
    start_session("hard", "load:*")
    run(emitter, 2, 100)
    ctl("stop")
    ctl("use-hardware", "none")
    ctl("start")
    run(emitter, 1, 30)
    ctl("destroy")
ctl("stm", "drain")
assert len(convert("weft.stm").events) == 200
assert (
    len(Trace("hard").events) == 30
    and "events go to the software model" in ctl("info", "hard").stdout
)
assert not [name for name in os.listdir("home") if "sink" in name] and not os.listdir("home/stm")

# All in one, with no setting.
ctl("stm", "drain", "--model", "-e", "load:*", "--", "sh", "-c", f"{emitter} 1 9; exit 3", status=3)
assert len(convert("weft.stm").events) == 9 and ask("use-hardware")[0]["hardware"] == "none"
shown = ctl("stm", "selftest", "--model").stdout
assert re.search(
    r"ok +cost +[\d.]+ ns an event through the model, and [\d.]+ ns through a ring", shown
)
assert (
    "failed  times" in ctl("stm", "selftest", "--model", "--model-faults=stopped", status=1).stdout
)
