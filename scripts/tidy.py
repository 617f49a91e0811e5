#!/usr/bin/env python3
"""Runs clang-tidy, and remembers clean results by content, outside the checkout.

Usage: tidy.py BUILD_DIR FILE...
A file that the build does not compile (a test program, an example) is checked with default flags.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft" / "clang-tidy"
TIDY = "clang-tidy-22"  # Unlike 19, it skips system headers, which makes it three times as fast.


def read_build_flags(build: Path) -> dict[Path, list[str]]:
    flags: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"])] = words[1 : words.index("-o")]
    return flags


def default_flags(source: Path) -> list[str]:
    standard = "-std=gnu17" if source.suffix == ".c" else "-std=gnu++20"
    folders = [
        ROOT / "runtime/include",
        ROOT / "lib/notify/include",
        source.parent,
        ROOT / "test/Inputs",
    ]
    return [standard, *(f"-I{folder}" for folder in folders)]


def content_key(source: Path, flags: list[str], build: Path, version: bytes) -> str:
    """Hashes the flags, the configuration and each file read, but not where the checkout is."""
    listed = subprocess.run(
        ["clang-19", *flags, "-M", "-w", str(source)], capture_output=True, text=True
    )
    inputs = [Path(word) for word in shlex.split(listed.stdout.replace("\\\n", " "))[1:]]
    configs = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    command = " ".join([*flags, str(source)]).replace(str(build), "").replace(str(ROOT), "")
    digest = hashlib.sha256(version + command.encode())
    for path in [source, *inputs, *configs]:
        if path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()


def check(source: Path, flags: list[str], build: Path, version: bytes) -> bool:
    stamp = CACHE / content_key(source, flags, build, version)
    if stamp.exists():
        return True
    result = subprocess.run(
        [TIDY, "--quiet", str(source), "--", *flags], capture_output=True, text=True
    )
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    sources = [Path(name).resolve() for name in sys.argv[2:]]
    flags = read_build_flags(build)
    version = subprocess.check_output([TIDY, "--version"]).splitlines()[0]
    CACHE.mkdir(parents=True, exist_ok=True)

    def check_one(source: Path) -> bool:
        return check(source, flags.get(source) or default_flags(source), build, version)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        clean = list(pool.map(check_one, sources))
    print(f"clang-tidy: {sum(clean)} of {len(clean)} files are clean")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
