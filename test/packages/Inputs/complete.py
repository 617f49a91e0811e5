"""complete.py bash|zsh SHARE FOLDER types lines and a tab at a real shell."""

import os
import pty
import select
import sys

from sessions import Daemon, ctl, enter

shell, share, folder = sys.argv[1:]
CASES = {
    "tracectl slowe": "tracectl slowest",
    "tracectl help slowe": "tracectl help slowest",
    "tracectl record --overw": "tracectl record --overwrite",
    "tracectl record --deref a": "tracectl record --deref all",
    "tracectl record --deref=no": "tracectl record --deref=none",
    "tracectl export --format perf": "tracectl export --format perfetto",
    "tracectl print --pid 1 some": r"tracectl print --pid 1 some\ trace/",
    "tracectl record -o some": r"tracectl record -o some\ trace/",
    "tracectl start nig": "tracectl start nightly",
    "tracectl snapshot add-o": "tracectl snapshot add-output",
    "tracectl list some.o": "tracectl list some.out",
    "tracectl record -e x -- tracec": "tracectl record -e x -- tracectl",
    "tracectl record -- cat some.o": "tracectl record -- cat some.out",
}
# Ctrl-T writes out the line, between markers.
SETUP = {
    "bash": f"""source /usr/share/bash-completion/bash_completion
source {share}/bash-completion/completions/tracectl
bind -x '"\\C-t": printf "<%s|%s>" LINE "$READLINE_LINE"; READLINE_LINE='
""",
    "zsh": f"""fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -D -u
show() {{ printf "<%s|%s>" LINE "$BUFFER"; BUFFER= }}; zle -N show; bindkey -e; bindkey '^T' show
""",
}

enter(folder)
os.mkdir("some trace")
open("some.out", "w").close()
with open("setup", "w") as file:
    file.write(SETUP[shell] + "PS1='<READY|>'\n")
child, terminal = pty.fork()
if child == 0:
    os.environ.update(TERM="dumb", HISTFILE="/dev/null")
    os.execvp(shell, [shell, "--norc" if shell == "bash" else "-f", "-i"])


def expect(marker):
    seen = b""
    while marker not in seen or b">" not in seen.split(marker)[1]:
        if not select.select([terminal], [], [], 300)[0]:
            sys.exit(f"no answer after {seen!r}")
        seen += os.read(terminal, 4096)
    return seen.split(marker)[1].split(b">")[0].decode()


with Daemon():
    ctl("create", "nightly", "--no-output")
    os.write(terminal, b"source ./setup\n")
    expect(b"<READY|")
    wrong = []
    for typed, wanted in CASES.items():
        os.write(terminal, typed.encode() + b"\t\x14")
        line = expect(b"<LINE|").strip()
        if line.rstrip("/") != wanted.rstrip("/"):
            wrong.append(f"{typed!r} became {line!r}")
os.close(terminal)
os.waitpid(child, 0)
sys.exit("\n".join(wrong) or None)
