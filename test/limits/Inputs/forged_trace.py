"""Writes traces that no recorder would, by docs/formats/trace.md."""

import ctypes
import json
import struct
from pathlib import Path
from uuid import UUID

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.restype = ctypes.c_uint64
XXH3.argtypes = (ctypes.c_char_p, ctypes.c_size_t)

SIGNATURE = "/* CTF 1.8 */\n/* A Weft trace. */\n"
UUID_OF_TRACE = UUID(int=1)
ANY_PROCESS = 2**32 - 1
EVENTS_PER_PACKET = 10_000
TOP_FRAME = 1 << 30
INT = {"kind": "integer", "size": 4}


def checksum(data):
    return XXH3(data, len(data))


def block(note, tsdl=""):
    text = f"{tsdl}// weft {note} ".encode()
    return text + b"%016x\n" % checksum(text)


class ForgedTrace:
    """Each event comes 10 ns after the last. The files are written at the end of a `with`."""

    def __init__(self, folder, start_time=1000):
        self.folder = Path(folder)
        self.time = start_time
        self.classes = 0
        self.events = []
        self.streams = {}
        self.totals = {"events": 0, "gaps": 0}
        first = {"note": "trace", "version": 1, "uuid": str(UUID_OF_TRACE)}
        self.blocks = [block(json.dumps({**first, "start_time": start_time}), SIGNATURE)]
        self.note("process", index=0, pid=100, name="forged")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.flush()
        self.folder.mkdir(parents=True)
        files = []
        for number, packets in self.streams.items():
            name = f"stream_{number}"
            files.append(
                {"name": name, "size": (self.folder / name).write_bytes(b"".join(packets))}
            )
        self.note("end", time=self.time, files=files, **self.totals)
        (self.folder / "metadata").write_bytes(b"".join(self.blocks))

    def note(self, kind, **keys):
        self.blocks.append(block(json.dumps({"note": kind, **keys}, separators=(",", ":"))))

    def declare(self, subject, *fields, **keys):
        self.note("class", id=self.classes, provider="app", subject=subject, fields=fields, **keys)
        self.classes += 1
        return self.classes - 1

    def function(self, name):
        """Returns the class of its entry, which that of its return follows."""
        keys = {"span": "function", "span_id": self.classes + 1}
        self.declare(name, role="entry", **keys)
        return self.declare(name, role="return", **keys) - 1

    def emit(self, class_id, body=b"", tid=100, depth=0):
        self.time += 10
        header = struct.pack("<HIQiI", 65535, class_id, self.time, tid, TOP_FRAME - 4 * depth)
        self.events.append(header + body)
        if len(self.events) == EVENTS_PER_PACKET:
            self.flush()

    def flush(self, stream=0):
        if self.events:
            begin = self.time - 10 * (len(self.events) - 1)
            self.packet(stream, 0, len(self.events), begin, b"".join(self.events))
            self.totals["events"] += len(self.events)
            self.events = []

    def gap(self, stream):
        """In every process, and of unknown size."""
        self.time += 10
        self.packet(stream, ANY_PROCESS, 0, self.time, struct.pack("<3Q", self.time, self.time, 0))
        self.totals["gaps"] += 1

    def packet(self, stream, process, count, begin, body):
        packets = self.streams.setdefault(stream, [])
        bits = 8 * (120 + len(body))
        start = struct.pack("<I16sIQ", 0xC1FC1FC1, UUID_OF_TRACE.bytes, 0, stream)
        rest = struct.pack("<QIIQ", checksum(body), process, count, 0)
        rest += struct.pack("<4Q", begin, self.time, bits if count else 8 * 120, bits)
        rest += struct.pack("<QQiI", len(packets), 0, 100, 0)
        packets.append(start + struct.pack("<Q", checksum(start + bytes(8) + rest)) + rest + body)
