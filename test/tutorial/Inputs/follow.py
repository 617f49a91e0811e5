"""Runs a page's console blocks in one shell. Each line that is shown must be printed."""

import re
import subprocess
import sys

END = "-- the command has ended --"


def steady(line):
    """Without what changes from run to run: times, sizes, addresses, ids, the count of events."""
    line = re.sub(
        r"[\d.]+ (ns|us|ms|s|[KMG]iB|events)\b|0x[0-9a-f]+|\d+\.\d{9} +\d+/\d+", "#", line
    )
    return " ".join(line.split())


steps = []
for block in re.findall(r"^```console\n(.*?)^```", open(sys.argv[1]).read(), re.M | re.S):
    for line in block.splitlines():
        if line.startswith("$ "):
            steps.append([line[2:], []])
        elif line.startswith("> "):
            steps[-1][0] += "\n" + line[2:]
        else:
            steps[-1][1].append(line)
assert len(steps) > 10

script = ""
for command, _ in steps:
    script += command + "\n"
    # On a loaded machine, a call that merely waited for a CPU can be the slowest.
    if command.endswith(" -n 1"):
        script += command + "00\n"
    script += f"echo '{END}'\n"
done = subprocess.run(
    ["bash", "-eo", "pipefail", "-c", "exec 2>&1\n" + script], stdout=subprocess.PIPE, text=True
)
for (command, shown), output in zip(steps, done.stdout.split(END)):
    printed = [steady(line) for line in output.splitlines()]
    for line in shown:
        assert steady(line) in printed, f"{command}\ndid not print\n{line}\nbut\n{output}"
assert done.returncode == 0, done.stdout
