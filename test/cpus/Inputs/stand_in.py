"""stand_in.py CPU GUEST TOOL ARGUMENT... runs a compiler or tracectl for another CPU."""

import os
import shlex
import subprocess
import sys

FLAGS = {"i386": "-m32", "aarch64": "--target=aarch64-linux-gnu"}
# The last line runs it in a guest. Pointer authentication is slow with the architecture's cipher.
LAUNCHER = """#!/bin/sh
[ -e /weft-guest ] ||
  exec qemu-aarch64 -cpu max,pauth-impdef=on -L /usr/aarch64-linux-gnu {0} "$@"
exec {0} "$@"
"""


def compile_for(cpu, compiler, arguments, has_guest):
    name = os.path.basename(compiler)
    status = subprocess.call([compiler, *[FLAGS[cpu]] * (cpu not in name), *arguments])
    # Uprobes need the program itself under its name, and only a guest can run that.
    if has_guest and not name.startswith("weft"):
        return status
    makes_program = "-o" in arguments and not {"-c", "-S", "-E", "-r", "-shared"} & set(arguments)
    if status == 0 and cpu == "aarch64" and makes_program:
        output = os.path.abspath(arguments[arguments.index("-o") + 1])
        if os.access(output, os.X_OK):
            os.replace(output, output + ".elf")
            with open(output, "w") as script:
                script.write(LAUNCHER.format(shlex.quote(output + ".elf")))
            os.chmod(output, 0o755)
    return status


def main(cpu, guest_socket, tool, *arguments):
    if os.path.basename(tool) != "tracectl":
        return compile_for(cpu, tool, arguments, bool(guest_socket))
    if arguments[:1] == ("list",):
        arguments = [word + ".elf" * os.path.exists(word + ".elf") for word in arguments]
    if arguments[0] != "record" or not guest_socket:
        os.execv(tool, [tool, *arguments])
    import guest

    return guest.run(guest_socket, ["tracectl", *arguments])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
