"""examples.py [NAME...] builds LTTng-UST's own examples for both tracers, and compares events."""

import os
import shutil
import sys

from peer import Lttng, compare, open_folder, run

EXAMPLES = "/usr/share/doc/liblttng-ust-dev/examples"
PROGRAMS = {
    "demo": ["demo-trace"],
    "demo-tracef": ["demo-tracef", "demo-vtracef"],
    "demo-tracelog": ["demo-tracelog", "demo-vtracelog"],
    "cmake-multiple-shared-libraries": ["aligner", "tester"],
    "easy-ust": ["sample"],
    "gen-tp": ["sample"],
    "hello-static-lib": ["hello"],
}


def build(name, folder, with_weft):
    shutil.copytree(f"{EXAMPLES}/{name}", folder)
    if (folder / "Makefile").exists():
        compiler = "weft-cc --lttng-ust" if with_weft else "cc"
        generator = ["PYTHON=", "LTTNG_GEN_TP_PATH="]
        run("make", "-C", folder, f"CC={compiler}", "CFLAGS=-O2", *generator)
    else:
        prefix = os.path.dirname(os.path.dirname(shutil.which("weft-cc")))
        weft = ["--toolchain", f"{prefix}/lib/cmake/Weft/toolchain.cmake", "-DWEFT_LTTNG_UST=ON"]
        run("cmake", "-S", folder, "-B", folder, "-G", "Ninja", *(weft if with_weft else []))
        run("ninja", "-C", folder)
    for script in folder.glob("demo-trace"):
        script.chmod(0o755)


with open_folder() as work, Lttng(work).daemon() as lttng:
    for name in sys.argv[1:] or PROGRAMS:
        theirs, ours = work / f"{name}.lttng", work / f"{name}.weft"
        build(name, theirs, False)
        build(name, ours, True)
        for program in PROGRAMS[name]:
            compare(lttng, work, f"{name}/{program}", theirs / program, ours / program)
        for file in ours.iterdir():
            if file.is_file() and file.read_bytes()[:4] == b"\x7fELF":
                assert "liblttng" not in run("readelf", "-d", file), f"{file} needs LTTng"
