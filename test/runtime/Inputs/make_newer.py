"""Gives a library's module header, or its first descriptor, a version from the future."""

import re
import sys

from recording import run

path, part = sys.argv[1:]
sections = run("readelf", "-SW", path).stdout


def section(name):
    found = re.search(rf" {re.escape(name)} +\w+ +(\w+) (\w+)", sections)
    return int(found[1], 16), int(found[2], 16)


if part == "module":
    address = int(re.search(r"(\w+) \w __weft_module_v1", run("nm", path).stdout)[1], 16)
    start, offset = section(".data")
    offset += address - start
else:
    offset = section("weft_descriptors")[1] + 4
with open(path, "r+b") as file:
    file.seek(offset)
    file.write(b"\x63")
