"""Manual pages."""

import re
from typing import Iterator

from programs import Command, Option

ENVIRONMENT = {
    "WEFT_HOME": "The folder of the user's daemon and saved sessions, in place of the XDG folders.",
    "WEFT_DISABLE": "Set to 1, it keeps a program's runtime from doing anything.",
}


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text).replace("`", r"\(ga")
    text = re.sub(r"[^\x00-\x7f]", lambda match: f"\\[u{ord(match[0]):04X}]", text)
    return "\\&" + text if text.startswith(".") else text


def value_of(option: Option) -> str:
    value = f"\\fI{escaped(option.value)}\\fR"
    return value + "..." if option.repeatable and option.is_positional else value


def entry(option: Option) -> Iterator[str]:
    yield ".TP"
    if option.is_positional:
        yield value_of(option)
    else:
        names = ", ".join(f"\\fB{escaped(name)}\\fR" for name in option.names)
        value = f"[={value_of(option)}]" if option.optional else f" {value_of(option)}"
        yield names + (value if option.value else "")
    yield escaped(" ".join(option.help.split()))


def paragraphs(text: str) -> Iterator[str]:
    """One with indented lines is a table or an example, and keeps its shape."""
    for paragraph in re.split(r"\n\s*\n", text.strip("\n")) if text.strip() else []:
        lines = [escaped(line.rstrip()) for line in paragraph.splitlines()]
        yield ".PP"
        yield from [".nf", *lines, ".fi"] if re.search(r"^ |  ", paragraph, re.M) else lines


def page(command: Command, owner: str, version: str, related: list[str]) -> str:
    """`owner` is the program that the command is part of, if any."""
    name = command.page_name(owner)
    words = [f"\\fB{escaped(f'{owner} {command.name}'.strip())}\\fR", "[\\fIOPTIONS\\fR]"]
    words += [f"[{value_of(option)}]" for option in command.positionals]
    if command.commands:
        words.append("\\fICOMMAND\\fR [\\fIARGUMENT\\fR...]")
    if command.runs_command:
        words.append("[\\-\\-] [\\fICOMMAND\\fR [\\fIARGUMENT\\fR...]]")
    summary = command.summary[0].lower() + command.summary[1:]

    lines = [f'.TH {name.upper()} 1 "" "Weft {version}" "Weft manual"']
    lines += [".SH NAME", f"{escaped(name)} \\- {escaped(summary.replace('`', ''))}"]
    lines += [".SH SYNOPSIS", " ".join(words)]
    lines += [".SH DESCRIPTION", escaped(command.summary) + ".", *paragraphs(command.details)]
    if command.commands:
        lines.append(".SH COMMANDS")
        for inner in command.commands:
            lines += [".TP", f"\\fB{escaped(inner.name)}\\fR", escaped(inner.summary)]
    lines.append(".SH OPTIONS")
    for option in command.positionals + command.flags:
        lines += entry(option)
    if command.commands:
        lines.append(".SH ENVIRONMENT")
        for variable, meaning in ENVIRONMENT.items():
            lines += [".TP", f"\\fB{variable}\\fR", escaped(meaning)]
    lines += [".SH SEE ALSO", ",\n".join(f"\\fB{escaped(other)}\\fR(1)" for other in related)]
    lines += [".PP", "The manual, in \\fIshare/doc/weft\\fR under the install prefix."]
    return "\n".join(lines) + "\n"
