"""Runs a command on a terminal of its own, of the given width, and shows what it wrote there."""
import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios

master, terminal = pty.openpty()
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, int(sys.argv[1]), 0, 0))
command = subprocess.Popen(sys.argv[2:], stdout=terminal, stderr=terminal)
os.close(terminal)
written = b""
try:
    while part := os.read(master, 65536):
        written += part
except OSError:  # The other side has closed.
    pass
sys.stdout.buffer.write(written.replace(b"\x1b", b"<ESC>").replace(b"\r\n", b"\n"))
sys.exit(command.wait())
