"""What the STM's tests share."""

import json
import re
import struct
from pathlib import Path

from recording import Trace
from sessions import ctl

SENT = re.compile(r"weft: (\d+) events, (\d+) lost, sent to ")
SYNC = "f" * 21 + "0" + "f003"  # In nibbles, with the version that follows it.


def use_model(*options):
    ctl("use-hardware", "stm", "--model", "--discard", *options)


def convert(*words, folder="converted"):
    done = ctl("stm", "convert", *words, "-o", folder)
    trace = Trace(folder, done.stderr)
    trace.messages = done.stderr
    return trace


def record(*words, **options):
    """Returns the finished recorder, and the trace that a drain and a conversion make."""
    done = ctl("record", *words, **options)
    ctl("stm", "drain", "-o", "raw")
    return done, convert("raw")


def chunks(path):
    """Reads docs/formats/stm-capture.md's container: each chunk's tag, offset and body."""
    data = Path(path).read_bytes()
    assert data[:12] == b"WEFTSTMR\1\0\0\0"
    offset = 16
    while offset < len(data):
        tag, size = struct.unpack_from("<4sI", data, offset)
        yield tag, offset, data[offset + 16 : offset + 16 + size]
        offset += 16 + size


def frames_of(path):
    return b"".join(body for tag, _, body in chunks(path) if tag == b"DATA")


def stp(nibbles):
    """The bytes of a stream that is given as hex digits. A null packet fills the last."""
    nibbles += "0" * (len(nibbles) % 2)
    return bytes.fromhex(nibbles[::-1])[::-1]


def data_packets(listing):
    """The data packets in what OpenCSD's trc_pkt_lister has printed."""
    master = channel = ticks = 0
    for line in listing.splitlines():
        kind = re.match(r"Idx:\d+; ID:\w+;\s*(\w+)", line)
        values = {key: int(value, 16) for key, value in re.findall(r"(\w+)=0x(\w+)", line)}
        if kind and kind[1] in ("VERSION", "GERR"):
            master = 0
        if kind and kind[1] in ("VERSION", "GERR", "MERR", "M8"):
            channel = 0
        master, channel = values.get("Master", master), values.get("Chan", channel)
        ticks = values.get("TS", ticks)
        if data := kind and re.fullmatch(r"D(\d+)(M?)(TS)?", kind[1]):
            yield master, channel, int(data[1]), values["Data"], bool(data[2]), bool(data[3]), ticks


def converted_packets(*words):
    """The same, from `tracectl stm convert --packets`."""
    events = convert("--packets", *words, folder="packets").events
    assert {event["name"] for event in events} == {"stm:data"}
    names = ["master", "channel", "bits", "data", "marked", "timestamped", "timestamp"]
    return [tuple(json.loads(str(e["fields"][name]).lower()) for name in names) for e in events]


def make_board(root, sinks=("tmc_etf0", "tmc_etr0", "tpiu0")):
    """A made-up /sys and /dev for WEFT_STM_ROOT, of plain files."""
    devices = "sys/bus/coresight/devices"
    files = {
        "dev/stm0": "\0" * 65536,
        "sys/class/stm/stm0/masters": "1 1",
        "sys/class/stm/stm0/channels": "65536",
        "sys/class/stm/stm0/hw_override": "1",
        f"{devices}/stm0/enable_source": "0",
        f"{devices}/stm0/traceid": "0x10",
        f"{devices}/stm0/mgmt/tcsr": "0x100007",
    }
    for sink in sinks:
        files[f"{devices}/{sink}/enable_sink"] = "0"
        if "tmc" in sink:
            files[f"{devices}/{sink}/buffer_size"] = "0x100000"
        if "tpiu" not in sink:
            files[f"dev/{sink}"] = ""
    root = Path(root).absolute()
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n" * name.startswith("sys"))
    (root / "sys/kernel/config/stp-policy").mkdir(parents=True)
    return root
