"""Compares the manual pages with what the programs print for --help and --version."""

import re
import subprocess
import sys
from pathlib import Path

build = Path(sys.argv[1])


def output(*words):
    return subprocess.check_output(words, encoding="utf-8")


def check(*words):
    page = build / "share/man/man1" / ("-".join(words) + ".1")
    text = page.read_text().replace("\\-", "-")
    table = output(*words, "--help").split("Options:\n")[1].split("\n\n")[0]
    rows = re.findall(r"^  (-[-\w,]+)", table, re.M)
    assert rows, words
    for name in ",".join(rows).strip(",").split(","):
        assert f"\\fB{name}\\fR" in text, f"{page} lacks {name}"


commands = re.findall(r"^  ([a-z][-a-z]*)", output("tracectl", "--help").split("ommands:")[1], re.M)
assert "record" in commands
for command in commands:
    check("tracectl", command)
for program in build.glob("bin/*"):
    if not program.name.startswith("weft-c") or program.name == "weft-consumerd":
        check(program.name)
    assert re.search(r" \(Weft\) \d+\.\d+\.\d+$", output(program, "--version")), program
