"""driver.py FOLDER PREFIX ROOT

Runs the installed tree at PREFIX against the kernel's STM class and dummy_stm, under qemu. ROOT has
Debian's amd64 kernel and busybox, unpacked.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import guest
from recording import run
from sessions import build, enter
from stm import SENT, SYNC, convert, stp

inputs = Path(__file__).resolve().parent
prefix, root = (Path(word).resolve() for word in sys.argv[2:4])
work = enter(sys.argv[1])
kernel = max((root / "boot").glob("vmlinuz-*"))
for name in ("configfs", "stm_core", "dummy_stm", "stm_p_basic"):
    guest.unpack_module(kernel, name, work)
run("weft-cc", "-O2", "-pthread", prefix / "share/weft/stm-selftest.c", "-o", "selftest")
build("puppet")
shutil.copy(inputs / "driver.sh", work)

job = "import guest, sys; sys.exit(guest.run(sys.argv[1], ['sh', 'driver.sh']))"
subprocess.run(
    [sys.executable, guest.__file__, "--kernel", kernel, "--root", root, "--libraries", "/usr/lib"]
    + ["--build", prefix, "--tools", prefix / "bin", "--work", work]
    + ["--", "env", f"PYTHONPATH={Path(guest.__file__).parent}", sys.executable, "-c", job, "{}"],
    stdin=subprocess.DEVNULL,
    check=True,
)

for name, expected in {
    "no-device": "there is no STM",
    "no-configfs": "mount -t configfs",
    "no-protocol": "modprobe stm_p_basic",
    "findings": "the kernel has no stm_p_basic",
    "turned-on": "the STM (dummy_stm.0)",
    "policy": "p_basic\n0 0\n1024 65534\n",
    "few-channels": "has no channel left for it",
    "closed": "5 events, 1 lost",
    "no-permission": "cannot use /dev/dummy_stm.0: Permission denied",
    "no-policy": "there is no policy for 'weft'",
}.items():
    assert expected in Path(name).read_text(), (name, Path(name).read_text())
assert Path("left").read_text() == ""

# Each write() becomes what p_basic makes of it on an STM of 32 bits: data, with a timestamp on the
# first word, and a flag. The kprobe's time serves as the timestamp.
nibbles = SYNC
line = r"(\d+)\.(\d+): put: .* channel=(\d+) size=(\d+) words=\{(.*)\}"
channels = set()
for seconds, micros, channel, size, words in re.findall(line, Path("writes").read_text()):
    first, *rest = [int(word, 16) for word in words.split(",")][: int(size) // 4]
    nibbles += f"f3{int(channel):04x}f6{first:08x}e{int(seconds + micros):016x}"
    nibbles += "".join(f"6{word:08x}" for word in rest) + "fe"
    channels.add(int(channel))
Path("stp").write_bytes(stp(nibbles))

made = int(Path("made").read_text())
trace = convert("stp", "--schema", "schema")
assert SENT.search(Path("recorded").read_text()).groups() == (str(made), "0")
assert (len(trace.events), trace.lost) == (made, 0) and min(channels) == 1024
assert all(event["fields"]["tid"] == event["tid"] for event in trace.events)
assert sorted(filter(None, trace.values("selftest:check", "index"))) == sorted(4 * [*range(1, 301)])
print(f"the driver took {made} events on {len(channels)} channels")
