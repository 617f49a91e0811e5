"""Checks a linked file's SDT notes as libbpf and gdb need them, and prints their names."""

import re
import subprocess
import sys
from pathlib import Path

# By e_machine: the first byte of a nop, and the operands that every tool reads.
CPUS = {
    3: (0x90, r"%e\w\w|(-?\d+)?\(%e\w\w\)|\$0"),
    62: (0x90, r"%r\w+|\$0"),
    183: (0x1F, r"x\d+|0"),
}

path = sys.argv[1]
path += ".elf" * Path(path + ".elf").exists()  # Behind the launcher of another CPU's program.
image = Path(path).read_bytes()
nop, operand = CPUS[image[18]]
text = subprocess.check_output(["readelf", "-W", "-lSn", path], text=True)
segments = [
    (int(offset, 16), int(address, 16), int(size, 16), flags)
    for offset, address, size, flags in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ (...)", text)
]
base = int(re.search(r"\.stapsdt\.base +PROGBITS +(\w+)", text)[1], 16)


def byte_at(address, flag):
    for offset, start, size, flags in segments:
        if start <= address < start + size and flag in flags:
            return image[offset + address - start]
    sys.exit(f"{address:#x} is in no segment with the flag {flag}")


sites = set()
for provider, name, site, noted_base, semaphore, arguments in re.findall(
    r"Provider: (.*)\s+Name: (.*)\s+"
    r"Location: (\w+), Base: (\w+), Semaphore: (\w+)\s+Arguments:(.*)",
    text,
):
    assert byte_at(int(site, 16), "E") == nop, f"{name} is not at a nop"
    assert site not in sites, f"{name} shares its site"
    sites.add(site)
    assert int(noted_base, 16) == base, f"{name} has the base {noted_base}"
    assert int(semaphore, 16) == 0 or byte_at(int(semaphore, 16), "W") == 0
    assert (provider == "own") == (int(semaphore, 16) != 0), name
    assert re.fullmatch(rf"( -?[1248]@({operand})){{0,12}} ?", arguments), arguments
    print(f"{provider}:{name}")
