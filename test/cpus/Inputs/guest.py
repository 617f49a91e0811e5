"""Boots Debian's arm64 or amd64 kernel under qemu-system, and runs a command here meanwhile.

The guest has no disk and no network. It sees two folders of this machine under their own paths, and
its console is a Unix socket, through which run() starts one job at a time. {} in the command stands
for that socket.
"""

import argparse
import fcntl
import lzma
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODULES = ["netfs", "9pnet", "9pnet_virtio", "9p"]
# The emulator and the console.
ARM64 = ["qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on"], "ttyAMA0"
AMD64 = ["qemu-system-x86_64", "-cpu", "max"], "ttyS0"
PASSED_ON = re.compile("WEFT_.*|GLIBC_TUNABLES|HOME")
TIMEOUT = 1800
INIT = """#!/busybox sh
/busybox mkdir -p /bin /proc /sys /dev /tmp /usr /run /etc
/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
mount -t tracefs tracefs /sys/kernel/tracing
for module in {modules}; do insmod /$module.ko; done
share() {{ mkdir -p "$3"; mount -t 9p -o trans=virtio,version=9p2000.L,msize=524288,$2 $1 "$3"; }}
share libraries ro,cache=loose /usr/lib
share build ro,cache=loose {build}
share work cache=mmap {work}
ln -s usr/lib /lib; ln -s usr/lib/x86_64-linux-gnu /lib64
touch /weft-guest
ip link set lo up
export PATH={tools}:/bin
stty -echo
echo guest is ready
while read -r job; do
  sh "$job/command" <"$job/in" >"$job/out" 2>"$job/errors"
  echo "job ended $?"
done
"""


def run(console, command):
    """Runs `command` in the guest, with this process's folder and streams. Returns its status."""
    with open(f"{console}.lock", "r+") as lock, socket.socket(socket.AF_UNIX) as line:
        given = b"" if os.isatty(0) else sys.stdin.buffer.read()
        fcntl.flock(lock, fcntl.LOCK_EX)
        with tempfile.TemporaryDirectory(dir=lock.read()) as name:
            job = Path(name)
            variables = [f"{k}={v}" for k, v in os.environ.items() if PASSED_ON.fullmatch(k)]
            words = shlex.join(["env", *variables, *command])
            words += " 2>&1" * os.path.sameopenfile(1, 2)
            (job / "command").write_text(f"cd {shlex.quote(os.getcwd())} && {words}\n")
            (job / "in").write_bytes(given)
            line.settimeout(TIMEOUT)
            line.connect(str(console))
            line.sendall(f"{job}\n".encode())
            for answer in line.makefile(errors="replace"):
                if ended := re.search(r"job ended (\d+)", answer):
                    sys.stdout.buffer.write((job / "out").read_bytes())
                    sys.stderr.buffer.write((job / "errors").read_bytes())
                    return int(ended[1])
    sys.exit("the guest has stopped; see console.log in its work folder")


def unpack_module(kernel, name, folder):
    modules = kernel.parents[1] / "usr/lib/modules" / kernel.name.removeprefix("vmlinuz-")
    packed = next(modules.rglob(f"{name}.ko.xz"))
    (folder / f"{name}.ko").write_bytes(lzma.decompress(packed.read_bytes()))


def write_initramfs(folder, options):
    shutil.copy(options.root / "usr/bin/busybox", folder)
    for name in MODULES:
        unpack_module(options.kernel, name, folder)
    paths = {name: shlex.quote(str(vars(options)[name])) for name in ("build", "work", "tools")}
    (folder / "init").write_text(INIT.format(modules=" ".join(MODULES), **paths))
    (folder / "init").chmod(0o755)
    names = "".join(f"{path.name}\n" for path in folder.iterdir()).encode()
    archive = ["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"]
    (folder / "initramfs").write_bytes(subprocess.check_output(archive, input=names, cwd=folder))


def start(folder, options):
    def escaped(path):
        return str(path).replace(",", ",,")

    def share(tag, path, more=""):
        return ["-virtfs", f"local,path={escaped(path)},mount_tag={tag},security_model=none{more}"]

    log = options.work / "console.log"
    log.write_text("")
    console = f"socket,id=console,path={folder}/console,server=on,wait=off,logfile={escaped(log)}"
    emulator, terminal = AMD64 if options.kernel.name.endswith("amd64") else ARM64
    machine = subprocess.Popen(
        [*emulator, "-smp", "2", "-m", "1G"]
        + ["-nodefaults", "-display", "none", "-no-reboot"]
        + ["-chardev", console, "-serial", "chardev:console"]
        + ["-kernel", options.kernel, "-initrd", folder / "initramfs"]
        + ["-append", f"console={terminal} quiet panic=-1 cryptomgr.notests mitigations=off"]
        + share("libraries", options.libraries or options.root / "usr/lib", ",readonly=on")
        + share("build", options.build, ",readonly=on")
        + share("work", options.work),
        stdin=subprocess.DEVNULL,
    )
    return machine, log


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, meaning in [
        ("kernel", "boot/vmlinuz-* of an unpacked package"),
        ("root", "unpacked packages: busybox-static, and the libraries that jobs need"),
        ("libraries", "its /usr/lib, if not that of the root"),
        ("build", "a folder that the guest may read"),
        ("work", "one that it may write"),
        ("tools", "its PATH, within the build folder"),
    ]:
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), help=meaning)
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_initramfs(folder, options)
        (folder / "console.lock").write_text(str(options.work))
        machine, log = start(folder, options)
        try:
            deadline = time.monotonic() + TIMEOUT
            while b"guest is ready" not in log.read_bytes():
                if machine.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"the guest did not start; see {log}")
                time.sleep(0.1)
            console = str(folder / "console")
            return subprocess.call([word.replace("{}", console) for word in options.command])
        finally:
            machine.kill()
            machine.wait()


if __name__ == "__main__":
    sys.exit(main())
