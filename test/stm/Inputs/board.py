import json
import os
import re
import shutil
import signal
import struct
import sys
from pathlib import Path

from recording import Process, run
from sessions import build, ctl, enter, refused
from stm import convert, frames_of, make_board, record, use_model

# LeakSanitizer cannot work under strace.
os.environ["LSAN_OPTIONS"] = "detect_leaks=0"
enter(sys.argv[1])
emitter = build("emitter")
use_model()
record("-e", "load:*", emitter, 2, 500)
ctl("use-hardware", "none")


def new_board(*sinks):
    shutil.rmtree("board", ignore_errors=True)
    os.environ["WEFT_STM_ROOT"] = str(root := make_board("board", *sinks))
    return root, root / "sys/bus/coresight/devices"


def state():
    return {p: p.is_file() and p.read_text() for p in Path("board/sys").rglob("*")}


def failing(call, error, path, *words):
    """Runs tracectl, with that system call failing on that path."""
    strace = ["strace", "-o", "/dev/null", "-P", path, "-e", f"inject={call}:error={error}"]
    return run(*strace, "tracectl", *words, status=1).stderr


def doctor():
    lines = ctl("doctor", "--json", status=None).stdout.splitlines()
    return {finding["check"]: finding for finding in map(json.loads, lines)}


# It prefers an ETR, and puts everything back.
root, devices = new_board()
before = state()
policy = root / "sys/kernel/config/stp-policy/stm0:p_basic.weft"
assert "stm0, into tmc_etr0), with invariant" in ctl("use-hardware", "stm").stdout
assert (policy / "weft/channels").read_text() == "1024 65535\n"
assert (devices / "tmc_etr0/buffer_size").read_text() == "0x4000000\n"
for switch in ("tmc_etr0/enable_sink", "stm0/enable_source"):
    assert (devices / switch).read_text() == "1\n"
assert "is empty" in refused("stm", "drain") and not Path("weft.stm").exists()

(root / "dev/tmc_etr0").write_bytes(frames_of("raw"))
assert "is busy" in failing("openat", "EBUSY", root / "dev/tmc_etr0", "stm", "drain")
assert "takes root" in failing("openat", "EACCES", root / "dev/tmc_etr0", "stm", "drain")
ctl("stm", "drain")
assert frames_of("weft.stm") == frames_of("raw")
assert len(convert("weft.stm", "--binary", emitter).events) == 1000

# The mapped path. The page is a plain file's, so it keeps the last store to each port.
assigned = ["strace", "-f", "-o", "calls", "-e", "inject=ioctl:retval=0"]
for mode, first, later in (("invariant", 0x80, 0x98), ("guaranteed", 0x00, 0x18)):
    (root / "dev/stm0").write_bytes(bytes(65536))
    ctl("use-hardware", "stm", "--mode", mode)
    said = ctl("record", "-e", "load:*", *assigned, emitter, 1, 100000).stderr
    assert "100000 events, 0 lost, sent to the STM (stm0, into tmc_etr0)" in said
    words = struct.unpack("<16384I", (root / "dev/stm0").read_bytes())
    assert {4 * i for i, word in enumerate(words) if word} == {first, later}
    assert words[first // 4] == 2 << 12 | 16  # The header of the mark at exit.
    calls = Path("calls").read_text()
    assert len(re.findall(r"ioctl\(100\d, STP_POLICY_ID_SET", calls)) == 1
    assert len(calls.splitlines()) < 300

# A process that gets no channel runs on, and its events are counted.
for call, fault, cause in (
    ("openat", "EACCES", "Permission denied; let its user write"),
    ("ioctl", "EINVAL", "there is no policy"),
    ("ioctl", "ENOSPC", "no channel left"),
):
    strace = ["strace", "-f", "-o", "calls", "-P", root / "dev/stm0"]
    done = ctl(
        "record", "-e", "load:*", *strace, "-e", f"inject={call}:error={fault}", emitter, 1, 99
    )
    assert done.stdout == "99\n" and "0 events, 99 lost" in done.stderr and cause in done.stderr

assert "has not been drained" in refused("use-hardware", "stm", "--sink", "tmc_etf0")
assert "rings. The STM's sink has events" in ctl("use-hardware", "none").stdout
assert state() == before
ctl("stm", "drain")
assert ctl("use-hardware").stdout == "Recordings go to rings.\n"

# Alone, the drain sets up, waits and puts back.
with Process("tracectl", "stm", "drain", "--sink", "tmc_etf0", "-o", "alone") as drain:
    assert "capturing from the STM (stm0, into tmc_etf0)" in drain.popen.stderr.readline()
    assert (devices / "tmc_etf0/enable_sink").read_text() == "1\n"
    (root / "dev/tmc_etf0").write_bytes(frames_of("raw"))
    drain.finish(signal.SIGINT)
assert frames_of("alone") == frames_of("raw") and state() == before

# Mistakes change nothing.
turn_on = ("use-hardware", "stm")
assert "modprobe stm_p_basic" in failing("mkdir", "ENODEV", policy, *turn_on)
assert "takes root" in failing("mkdir", "EACCES", policy, *turn_on)
assert "run as root" in failing("faccessat2", "EACCES", root / "dev/stm0", *turn_on)
assert "sink is busy" in failing("write", "EBUSY", devices / "stm0/enable_source", *turn_on)
(devices / "stm0/enable_source").write_text("0\n")  # A plain file has been emptied.
assert "but to tmc_etf0, tmc_etr0, tpiu0" in refused(*turn_on, "--sink", "etb9")
assert "only an ETR's" in refused(*turn_on, "--sink", "tmc_etf0", "--buffer-size", "1M")
assert "this machine has stm0" in refused(*turn_on, "--device", "stm7")
assert "no sink that Weft can read" in refused("stm", "drain", "--sink", "tpiu0")
assert state() == before

found = doctor()
assert found["stm"]["state"] == found["stm-sink"]["state"] == "ok"
assert found["stm-policy"]["state"] == "missing" and "stm_p_basic" in found["stm-policy"]["fix"]
(root / "sys/module/stm_p_basic").mkdir(parents=True)
assert doctor()["stm-policy"]["state"] == "ok"

# What somebody else has set up is used, and left as it is.
(policy.with_name("stm0.theirs") / "default").mkdir(parents=True)
(devices / "tmc_etf0/enable_sink").write_text("1\n")
(devices / "stm0/enable_source").write_text("1\n")
before = state()
assert "is busy with the sink tmc_etf0" in refused(*turn_on, "--sink", "tmc_etr0")
ctl("stm", "drain", "-o", "theirs")
assert frames_of("theirs") == frames_of("raw") and state() == before

# Only a sink that the STM leads to will do. An ETB10 is read once, with its source off.
root, devices = new_board(("20010000.etb", "tmc_etr0"))
(devices / "stm0/connections").mkdir()
(devices / "stm0/connections/out:0").symlink_to("../../20010000.etb")
(root / "dev/20010000.etb").write_bytes(frames_of("raw"))
run("strace", "-y", "-o", "calls", "tracectl", "stm", "drain", "--duration", "1ms", "-o", "etb")
steps = re.findall(
    r'write\(\S*enable_source>, "(\d)|(read)\(\S*/dev/2001', Path("calls").read_text()
)
assert ["".join(step) for step in steps] == ["1", "0", "read", "1", "0"]
assert frames_of("etb") == frames_of("raw")

shutil.rmtree(root / "sys/kernel")
assert "mount -t configfs" in refused(*turn_on)
shutil.rmtree(root / "sys/class")
for words in (turn_on, ("stm", "drain"), ("stm", "selftest")):
    assert re.search("there is no STM .* --model", refused(*words))
assert doctor()["stm"]["state"] == "limited"
