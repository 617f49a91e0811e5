"""Captures that no drain writes, made as docs/formats/stm-capture.md and stm-records.md say."""

import ctypes
import os
import struct
import sys
import unittest
from pathlib import Path

from capped import accepted, refused
from sessions import enter
from stm import SYNC, make_board, stp

XXHASH = ctypes.CDLL("libxxhash.so.0")
XXHASH.XXH3_64bits_withSeed.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
XXHASH.XXH3_64bits_withSeed.restype = ctypes.c_uint64
HEAD = b"WEFTSTMR\1\0\0\0\0\0\0\0"


def xxh3(data, seed=0):
    return XXHASH.XXH3_64bits_withSeed(data, len(data), seed)


def chunk(tag, body, size=None):
    head = struct.pack("<4sII", tag, size or len(body), xxh3(body) % 2**32)
    return head + struct.pack("<I", xxh3(head) % 2**32) + body


def number(value):
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + number(value // 128)


def module_note(address, flags):
    """Returns the chunk of a module without descriptors, and its schema."""
    members = b"\4huge\0" + number(address) + number(flags)
    return chunk(b"MODL", number(len(members)) + members), xxh3(b"", address << 32 | flags)


def add_up(words):
    total = 0x57656674
    for word in words:
        product = (total ^ word) * 0x9E3779B1 % 2**32
        total = (product << 13 | product >> 19) % 2**32
    return total


def record(header, *words):
    """In nibbles: marked data with a timestamp, and then plain data."""
    return f"a{header:08x}0" + "".join(f"6{word:08x}" for word in words)


def control(number, body):
    words = struct.unpack(f"<{len(body) // 4}I", body)
    header = number << 12 | len(words) + 1
    return record(header, *words, add_up([header, *words]))


def mark(count=0, events=(), capture=0):
    flags = 1 if count == 0 else 0
    fields = 1, flags, 0, 1, 7, count, 10**9 + count, 0, 1, 1, 0, add_up(events), 0, capture
    return control(2, struct.pack("<BBHIQQQIiIIIII", *fields))


def module(schema, first_id):
    return control(3, struct.pack("<QQQI", 7, schema, 0, first_id))


def command(data, *words):
    Path("capture").write_bytes(data)
    return ["tracectl", "stm", "convert", "capture", "--format", "raw", *words]


class Files(unittest.TestCase):
    def test_size_of_data(self):
        def data(size):
            return chunk(b"DATA", stp(SYNC + "600000001").ljust(size, b"\0"))

        done = accepted(command(HEAD + data(65536), "--packets"))
        self.assertIn("1 events", done.stderr)
        for size in (65537, 16 << 20):
            refused(command(HEAD + data(size), "--packets"), "no trace data")

    def test_a_note_that_claims_more_than_the_file_has(self):
        for size in (1 << 29, 2**32 - 1):
            refused(command(HEAD + chunk(b"PROC", b"\0", size)), "no trace data")

    def test_many_holes(self):
        holes = (chunk(b"DATA", b"") + b"\0") * 200000
        done = accepted(command(HEAD + chunk(b"DATA", stp(SYNC + mark())) + holes), seconds=3)
        self.assertIn("damaged or cut 200000 times", done.stderr)

    def test_snapshots(self):
        Path("snapshot").mkdir()
        Path("snapshot/trace.ini").write_text("")
        for count, cause in [(4097, "more than 4096 devices"), (200000, "snapshot.ini")]:
            devices = "".join(f"device{i}=trace.ini\n" for i in range(count))
            text = "[trace]\nmetadata=trace.ini\n[device_list]\n" + devices
            Path("snapshot/snapshot.ini").write_text(text)
            refused(["tracectl", "stm", "convert", "--packets", "snapshot"], cause)


class Streams(unittest.TestCase):
    def test_a_block_that_no_mark_ends(self):
        events = stp("".join(record(300 << 12 | i << 8) for i in range(16)))
        done = accepted(command(stp(SYNC + mark()) + events * 100000), megabytes=32)
        self.assertIn("0 events", done.stderr)

    def test_more_channels_than_a_board_has(self):
        channels = "".join(f"f3{channel:04x}" + record(300 << 12) for channel in range(65536))
        masters = b"".join(stp(f"1{master:02x}0" + channels) for master in range(8))
        source = b"\0\0\0\0\1"  # Its masters differ.
        data = stp(SYNC + mark()) + masters
        chunks = [chunk(b"DATA", data[at : at + 65536]) for at in range(0, len(data), 65536)]
        done = accepted(command(HEAD + chunk(b"SRCE", b"\5" + source) + b"".join(chunks)))
        self.assertIn("0 events", done.stderr)

    def test_notes_that_claim_millions_of_probes(self):
        notes = [module_note(address, 1 << 22) for address in range(100)]
        Path("schema").write_bytes(HEAD + b"".join(note for note, _ in notes))
        stream = SYNC + mark()
        stream += "".join(module(schema, i << 23) for i, (_, schema) in enumerate(notes))
        # Each block also asks for other contexts.
        for count in range(1000):
            header = 300 << 12 | count % 16 << 8
            stream += record(header) + mark(count + 1, [header], capture=count)
        done = accepted(command(stp(stream), "--schema", "schema"))
        self.assertIn("claim more probes than they describe", done.stderr)
        self.assertIn("0 events, 1000 lost", done.stderr)

    def test_a_schema_of_many_modules_that_is_wrong(self):
        Path("schema").write_bytes(HEAD + b"".join(module_note(i, 1)[0] for i in range(5000)))
        data = stp(SYNC + mark() + module(1, 256))
        refused(command(data, "--schema", "schema"), "the schema is wrong")


class Options(unittest.TestCase):
    def test_sizes_and_channels(self):
        board = {**os.environ, "WEFT_STM_ROOT": str(make_board("board"))}
        turn_on = ["tracectl", "use-hardware", "stm"]
        for size, cause in [("4096M", "4095M at most"), ("65G", "must be from"), ("4095", "from")]:
            refused([*turn_on, "--buffer-size", size], cause, env=board)
        refused([*turn_on, "--channels", 1025], "from 1 to 1024", env=board)
        accepted([*turn_on, "--buffer-size", "4095M", "--channels", 1024], env=board)


enter(sys.argv[1])
unittest.main(argv=sys.argv[:1] + sys.argv[2:])
