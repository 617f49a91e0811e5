"""Writes the programs' manual pages and shell completion."""

import argparse
import shutil
from pathlib import Path

import completion
import programs
import roff


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", required=True)
    parser.add_argument("--share", type=Path, required=True, help="the folder to write in")
    parser.add_argument("--emulator", default="", help="what runs the programs, as a CMake list")
    parser.add_argument("programs", type=Path, nargs="+")
    arguments = parser.parse_args()
    emulator = [word for word in arguments.emulator.split(";") if word]
    share, version = arguments.share, arguments.version
    for folder in ("man", "bash-completion", "zsh"):
        shutil.rmtree(share / folder, ignore_errors=True)

    everything = [programs.ask(path, emulator) for path in arguments.programs]
    for program in everything:
        related = ["weft-cc", *(other.name for other in everything if other is not program)]
        related += [inner.page_name(program.name) for inner in program.commands]
        write(share / f"man/man1/{program.name}.1", roff.page(program, "", version, related))
        for inner in program.commands:
            page = roff.page(inner, program.name, version, [program.name])
            write(share / f"man/man1/{inner.page_name(program.name)}.1", page)
        write(share / "bash-completion/completions" / program.name, completion.bash(program))
        # Debian's zsh looks in the second under /usr, and every zsh in the first under /usr/local.
        for folder in ("site-functions", "vendor-completions"):
            write(share / "zsh" / folder / f"_{program.name}", completion.zsh(program))


if __name__ == "__main__":
    main()
