"""Completion for bash and zsh."""

import re
import shlex
from typing import Iterator

from programs import Command, Option

# What a value's name says that it can be.
KINDS = {
    "folder": {"DIR", "TRACE"},
    "file": {"FILE", "PATH", "RAW", "SPEC"},
    "process": {"PID"},
    "session": {"SESSION"},
}
# It prints nothing if there is no daemon.
LIST_SESSIONS = r"""tracectl list --json 2>/dev/null | sed -n 's/^{"name":"\([^"\\]*\)".*/\1/p'"""


def kinds_of(option: Option) -> list[str]:
    words = set(re.findall(r"[A-Z]+", option.value))
    return [kind for kind, names in KINDS.items() if words & names]


BASH_HELPERS = r"""
# Each of the arguments is a word to offer, or a kind of value.
_weft_offer() {
  local item line
  for item; do
    while IFS= read -r line; do
      [[ $line != "$cur"* ]] || COMPREPLY+=("$line")
    done < <(case $item in
      @folder) compgen -d -- "$cur" ;;
      @file) compgen -f -- "$cur" ;;
      @process) (cd /proc && printf '%s\n' [0-9]*) ;;
      @session) LIST_SESSIONS ;;
      *) printf '%s\n' "$item" ;;
    esac)
    [[ $item != @f* ]] || compopt -o filenames 2>/dev/null
  done
}
""".replace(
    "LIST_SESSIONS", LIST_SESSIONS
)

# It walks the words so far. Bash has split --name=value into three.
BASH_BODY = r"""
  local cur=${COMP_WORDS[COMP_CWORD]} command='' wants='' place=0 i word offers flags runs
  COMPREPLY=()
  for ((i = 1; i < COMP_CWORD; ++i)); do
    word=${COMP_WORDS[i]}
    if [[ $word == [=:] ]]; then
      wants=${wants:-${COMP_WORDS[i - 1]}}
    elif [[ $wants ]]; then
      wants=''
    elif [[ $word == -- ]] && @NAME@_command && [[ $runs ]]; then
      ((++i))
      break
    elif [[ $word == -* ]]; then
      ! @NAME@_value "$word" || wants=$word
    elif [[ -z $command || $command == help ]] && @HAS_COMMANDS@; then
      command=$word
    elif [[ $command == stm ]]; then
      command="stm $word"
    else
      @NAME@_command
      [[ -z $runs ]] || break
      ((++place))
    fi
  done
  [[ $cur != = ]] || cur=''
  @NAME@_command
  if ((i < COMP_CWORD)) || [[ $runs && -z $wants && ($cur != -* || $word == --) ]]; then
    if declare -F _command_offset >/dev/null; then
      _command_offset "$i"
    else
      _weft_offer @file
    fi
  elif [[ $wants ]]; then
    @NAME@_value "$wants" && _weft_offer "${offers[@]}"
  elif [[ $cur == -* ]]; then
    _weft_offer "${flags[@]}"
  else
    @NAME@_value "$place" && _weft_offer "${offers[@]}"
  fi
  return 0
"""


def first_words(program: Command) -> list[Command]:
    """Leaves out those with two words, such as `stm drain`, whose first is a command too."""
    return [inner for inner in program.commands if " " not in inner.name]


def bash_offers(option: Option) -> str:
    return shlex.join([*option.choices, *(f"@{kind}" for kind in kinds_of(option))])


def bash(program: Command) -> str:
    name = "_" + program.name.replace("-", "_")
    values, commands = [], []
    for key, command in [("", program), *((inner.name, inner) for inner in program.commands)]:
        flags = shlex.join(name for option in command.flags for name in option.names)
        commands.append(f"    '{key}') flags=({flags}) runs={1 if command.runs_command else ''} ;;")
        for option in command.flags:
            if option.value and not option.optional:
                patterns = " | ".join(f"'{key} {name}'" for name in option.names)
                values.append(f"    {patterns}) offers=({bash_offers(option)}) ;;")
        for place, option in enumerate(command.positionals):
            pattern = f"'{key} '[{place}-9]" if option.repeatable else f"'{key} {place}'"
            values.append(f"    {pattern}) offers=({bash_offers(option)}) ;;")
    if program.commands:
        names = shlex.join([*(inner.name for inner in first_words(program)), "help", "version"])
        values.append(f"    ' 0' | 'help 0') offers=({names}) ;;")
    body = BASH_BODY.replace("@NAME@", name).replace(
        "@HAS_COMMANDS@", str(bool(program.commands)).lower()
    )
    return "\n".join(
        [
            f"# Completion of {program.name} for bash, generated from its commands.",
            BASH_HELPERS,
            "# What an option, or the argument with this number, can be.",
            f'{name}_value() {{\n  case "$command $1" in',
            *values,
            "    *) return 1 ;;\n  esac\n}\n",
            f"{name}_command() {{\n  flags=() runs=\n  case $command in",
            *commands,
            "  esac\n}\n",
            f"{name}() {{{body}}}\n",
            f"complete -F {name} {program.name}\n",
        ]
    )


def zsh_text(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", " ".join(text.split()))


def zsh_value(option: Option) -> str:
    actions = {
        "file": "_files",
        "folder": "_files -/",
        "process": "_pids",
        "session": "_weft_sessions",
    }
    ways = [actions[kind] for kind in kinds_of(option)]
    if option.choices:
        ways.append("(" + " ".join(zsh_text(choice) for choice in option.choices) + ")")
    action = ways[0] if ways else " "
    if len(ways) > 1:
        action = "_alternative " + " ".join(f'"way{i}::{way}"' for i, way in enumerate(ways))
    return f":{zsh_text(option.value)}:{action}"


def zsh_specifications(command: Command) -> Iterator[str]:
    for option in command.flags:
        for name in option.names:
            others = "*" if option.repeatable else f"({' '.join(option.names)})"
            joined = ("=-" if option.optional else "=") if name.startswith("--") else "+"
            text = f"[{zsh_text(option.help)}]"
            value = (":" if option.optional else "") + zsh_value(option)
            yield others + name + (joined + text + value if option.value else text)
    for option in command.positionals:
        yield ("*" if option.repeatable else ":") + zsh_value(option)
    if command.runs_command:
        yield "(-):command:_command_names -e"
        yield "*::argument:_normal"


def zsh_arguments(specifications: list[str], indent: str) -> str:
    words = ["_arguments -s -S -C", *map(shlex.quote, specifications)]
    return indent + f" \\\n{indent}  ".join(words)


def zsh(program: Command) -> str:
    lines = [f"#compdef {program.name}", "# Generated from its commands.", ""]
    lines += [f'_weft_sessions() {{ compadd -- ${{(f)"$({LIST_SESSIONS})"}} }}']
    lines += [""]
    lines += ['local curcontext="$curcontext" state state_descr line', "local -A opt_args"]
    own = list(zsh_specifications(program))
    if not program.commands:
        return "\n".join([*lines, zsh_arguments(own, ""), ""])
    lines += [
        zsh_arguments([*own, "(-):command:->command", "(-)*::argument:->rest"], "") + " && return"
    ]
    described = [shlex.quote(f"{inner.name}:{inner.summary}") for inner in first_words(program)]
    lines += ["local -a known=(", *(f"  {word}" for word in described), ")"]
    lines += ["if [[ $state == command || $words[1] == help ]]; then"]
    lines += ["  _describe command known", "  return", "fi"]
    lines += ["if [[ $words[1] == stm ]] && ((CURRENT > 2)); then"]
    lines += ['  words=("stm $words[2]" "${(@)words[3,-1]}")', "  ((--CURRENT))", "fi"]
    lines += ["case $words[1] in"]
    for inner in program.commands:
        lines += [
            f"  {shlex.quote(inner.name)})",
            zsh_arguments(list(zsh_specifications(inner)), "    ") + " ;;",
        ]
    return "\n".join([*lines, "esac", ""])
