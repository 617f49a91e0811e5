# flake8: noqa: F821
# Turns the suite into that of another CPU, by putting stand_in.py on the PATH in the place of the
# compilers. lit's parameters:
#
#   cpu=i386 or aarch64
#   work=FOLDER   for the tests' files, in place of build/test/CPU
#   guest=SOCKET  of a running guest.py, which then makes the recordings in place of qemu-user
#   gcc=FOLDER    that holds aarch64-linux-gnu-gcc
import os
import shlex
import shutil
import sys

cpu = lit_config.params["cpu"]
guest = lit_config.params.get("guest")
if cpu not in ("i386", "aarch64"):
    lit_config.fatal(f"cpu={cpu}: write i386 or aarch64")
config.name += f" on {cpu}"
config.test_exec_root = lit_config.params.get("work", os.path.join(config.test_exec_root, cpu))
config.available_features.add("cross")  # So there is no libc++, OpenMP or sanitizer.
config.substitutions.insert(0, ("%build/lib/libweft", f"%build/lib/{cpu}-linux-gnu/libweft"))
if guest:
    config.available_features.add("guest")

folder = os.path.join(config.test_exec_root, "stand-ins")
os.makedirs(folder, exist_ok=True)
program = os.path.join(config.test_source_root, "cpus", "Inputs", "stand_in.py")
names = ["weft-cc", "weft-c++", "clang", "clang++"] + ["tracectl"] * (cpu == "aarch64")
tools = {name: shutil.which(name, path=config.environment["PATH"]) for name in names}
if gcc := lit_config.params.get("gcc"):
    tools |= {name: os.path.join(gcc, f"aarch64-linux-gnu-{name}") for name in ("gcc", "g++")}
for name, real in tools.items():
    with open(os.path.join(folder, name), "w") as script:
        command = shlex.join([sys.executable, "-S", program, cpu, guest or "", real])
        script.write(f'#!/bin/sh\nexec {command} "$@"\n')
    os.chmod(script.name, 0o755)
config.environment["PATH"] = folder + os.pathsep + config.environment["PATH"]
