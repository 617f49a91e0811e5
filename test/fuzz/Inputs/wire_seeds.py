"""Valid messages of the relay's two protocols."""

import struct

from relaying import frame, hello, text

TRACE = bytes(4)
CLASS = '{"note":"class","provider":"a","subject":"b","fields":[{"name":"s","kind":"text"}]}'
CLEAR = frame(20, bytes(8))
# One frame of zstd, of one raw block.
ZSTD = b"\x28\xb5\x2f\xfd\x20\x10" + (len(CLEAR) << 3 | 1).to_bytes(3, "little") + CLEAR
METADATA = struct.pack("<I20xII5x", 0x75D11D57, 40 * 8, 40 * 8) + b"abc"
SEEDS = {
    "frame": [
        hello(),
        frame(6, bytes(8) + struct.pack("<I24x", 1) + text("full") + struct.pack("<I16x", 1)),
        frame(7, struct.pack("<I", len(ZSTD)) + ZSTD),
        frame(8, TRACE + text("ust") + text('{"note":"trace","version":1}')),
        frame(10, TRACE + text(CLASS)) + frame(11, TRACE + text('{"note":"process","pid":1}')),
        frame(15, TRACE + bytes(32) + text("events")) + CLEAR,
    ],
    "viewer": [struct.pack(">QII20x", 20, 1, 0) + struct.pack(">QII8x", 8, 4, 0), METADATA],
}
