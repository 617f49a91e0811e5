"""What the programs say of their own commands and options."""

import json
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Sequence


@dataclass
class Option:
    names: list[str]
    value: str  # Its name, such as DIR. Empty for a flag.
    help: str
    repeatable: bool = False
    optional: bool = False  # Its value is.

    @property
    def is_positional(self) -> bool:
        return not self.names[0].startswith("-")

    @property
    def choices(self) -> list[str]:
        """The words in a value's name, such as `none|default|all`, that stand for themselves."""
        words = self.value.split("|")
        return [word for word in words if re.fullmatch(r"[a-z0-9][a-z0-9.:_-]*", word)]


@dataclass
class Command:
    name: str
    summary: str
    options: list[Option]
    details: str = ""
    runs_command: bool = False
    commands: list["Command"] = field(default_factory=list)

    def page_name(self, owner: str) -> str:
        return f"{owner} {self.name}".strip().replace(" ", "-")

    @property
    def flags(self) -> list[Option]:
        return [option for option in self.options if not option.is_positional]

    @property
    def positionals(self) -> list[Option]:
        return [option for option in self.options if option.is_positional]


HELP = Option(["-h", "--help"], "", "Print the options and exit")
VERSION = Option(["-V", "--version"], "", "Print the version and exit")


def from_json(given: dict[str, Any]) -> Command:
    options = [
        Option(
            one["names"].split(","), one["value"], one["help"], one["repeatable"], one["optional"]
        )
        for one in given["options"]
    ]
    commands = [from_json(command) for command in given.get("commands", [])]
    options += [HELP, VERSION] if commands else [HELP]
    return Command(
        given["name"],
        given["summary"].rstrip("."),
        options,
        given.get("details", ""),
        given.get("runs_command", False),
        commands,
    )


def from_help(name: str, text: str) -> Command:
    """Reads a summary, a line of usage, a table of options, and whatever follows."""
    head, _, rest = text.partition("Options:\n")
    table, _, details = rest.partition("\n\n")
    summary, _, more = " ".join(head.partition("Usage:")[0].split()).partition(". ")
    options: list[Option] = []
    for line in re.sub(r"\{\w+\}", "", table).splitlines():  # CLI11 shows what a flag sets.
        row = re.fullmatch(
            r" {1,6}(-[^\s,]+(?:, ?-[^\s,]+)*)(?: (\S+(?: \S+)*))?(?: {2,}(.*))?", line
        )
        if row:
            value = re.sub(r" \.\.\.$", "", row[2] or "")
            names = re.split(", ?", row[1])
            options.append(Option(names, value, row[3] or "", value != (row[2] or "")))
        elif options:
            options[-1].help = f"{options[-1].help} {line.strip()}".strip()
    if not summary or not options:
        raise ValueError(f"{name} --help has no summary, or no table under 'Options:'")
    return Command(name, summary.rstrip("."), options, f"{more}\n\n{details}".strip())


def ask(program: Path, emulator: Sequence[str]) -> Command:
    option = "--describe-commands" if program.name == "tracectl" else "--help"
    answer = subprocess.check_output([*emulator, str(program), option], encoding="utf-8")
    return from_help(program.name, answer) if option == "--help" else from_json(json.loads(answer))
