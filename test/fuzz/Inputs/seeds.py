"""seeds.py DIR: writes valid input for each fuzzer into DIR/NAME, most of it made by the tools."""

import os
import re
import shutil
import socketserver
import struct
import sys
import threading
from pathlib import Path

import wire_seeds
from recording import run

HERE = Path(__file__).parent.absolute()
COMMANDS = [
    "create one --snapshot -o out",
    "enable-channel -u big --subbuf-size 1M --overwrite",
    "enable-event -u net:* -x net:tx -f id>1 --loglevel INFO",
    "track -u --vpid 1",
    "enable-rotation --timer 30s",
    "snapshot record --max-size 1M",
    "add-trigger --condition call-longer-than 10ms handle --action snapshot-session one",
]
OPERANDS = ["-8(%rsi,%rcx,8)", "16+table(%rip)", "%fs:table@tpoff", "$-0x10", "[x1, x2, lsl 3]"]
PROTOTYPES = [
    "unsigned long f(const char s[], struct stat *out, int (*compare)(void *, void *), ...);",
    "static long double Store<int>::get(const std::string &k, std::string_view, enum Mode m) const",
]
FILTERS = [
    "a > 1 && (b < 2.5 || !d)",
    "c == 'x*\\*' || \"y\" != $ctx.procname",
    "p.q[3] & 0xff7 == 0x240 ^ ~1 << 2",
    "d == 'a' && h != nullptr /* note */ && -e >= +1e3",
]


def module(program):
    """As lib/probes/fuzz_image.h takes it."""
    pattern = r"\] (weft_flags|weft_descriptors) +\w+ +(\w+) (\w+) (\w+)"
    found = re.findall(pattern, run("readelf", "-SW", program).stdout)
    sections = {name: [int(number, 16) for number in rest] for name, *rest in found}
    address, offset, size = sections["weft_descriptors"]
    descriptors = Path(program).read_bytes()[offset:][:size]
    return struct.pack("<i", address - sections["weft_flags"][0]) + descriptors


def records(image):
    """Each probe, with payloads of each small size."""
    sizes = range(0, 12)
    every = [struct.pack("<HB", flag, n) + bytes(8 * n) for flag in range(16) for n in sizes]
    return struct.pack("<I", len(image) - 4) + image + b"".join(every)


def trace(folder):
    notes = re.findall(rb"^// weft (.*) \w+$", (folder / "metadata").read_bytes(), re.M)
    streams = [stream.read_bytes() for stream in sorted(folder.glob("stream_*"))]
    return b"\n".join(notes) + b"\0" + b"".join(streams)


def instruction(opcode, a=0, b=0):
    return struct.pack("<BxHI", opcode, a, b)


def requests(work):
    """What tracectl says to a daemon, heard by a stand-in that agrees to everything."""
    heard = []

    class Daemon(socketserver.StreamRequestHandler):
        def handle(self):
            for line in self.rfile:
                heard.append(line.strip())
                self.wfile.write(b'{"status":"done"}\n')

    with socketserver.UnixStreamServer("control.sock", Daemon) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for command in COMMANDS:
            run("env", f"WEFT_HOME={work}", "tracectl", *command.split(), status=None)
        server.shutdown()
    assert len(heard) >= len(COMMANDS), heard
    return heard


def make_seeds(work):
    seeds = {"descriptor": [], "record": [], "trace": [], **wire_seeds.SEEDS}
    for part in range(4):
        program, folder = work / "sample", work / "sample.trace"
        run("weft-c++", "-std=c++20", "-O2", f"-DPART={part}", HERE / "sample.cpp", "-o", program)
        contexts = ["-t", "procname,ip,vuid"] if part == 3 else []
        run("tracectl", "record", "-o", folder, "--deref", "all", *contexts, "--", program)
        seeds["descriptor"].append(module(program))
        seeds["record"].append(records(module(program)))
        seeds["trace"].append(trace(folder))
    for name, texts in {"filter": FILTERS, "operand": OPERANDS, "prototype": PROTOTYPES}.items():
        seeds[name] = [text.encode() for text in texts]
    code = [instruction(4, 2), instruction(1, b=4), instruction(5, 4), instruction(10)]
    seeds["bytecode"] = [b"\5" + b"".join(code) + instruction(0) + b"\2\0\0\0a*"]
    seeds["control"] = [*requests(work), b'{"status":"warning","sessions":[{"channels":[{}]}]}']
    seeds["control"] += [path.read_bytes() for path in HERE.parent.parent.rglob("*.lttng")]
    return seeds


output = Path(sys.argv[1]).absolute()
(output / "work").mkdir(parents=True, exist_ok=True)
os.chdir(output / "work")
for name, seeds in make_seeds(output / "work").items():
    (output / name).mkdir(exist_ok=True)
    for number, seed in enumerate(seeds):
        (output / name / f"seed-{number}").write_bytes(seed)
shutil.rmtree(output / "work")
