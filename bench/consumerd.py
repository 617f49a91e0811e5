"""A weft-consumerd of the benchmark's own."""

import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness import BIN, TRACECTL, Words


class Consumerd:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.pid = 0

    def command(self, words: Words) -> list[str]:
        return ["env", f"WEFT_HOME={self.home}", *map(str, words)]

    @contextmanager
    def daemon(self) -> Iterator[list[str]]:
        """Gives the words that run its client."""
        words = self.command([BIN / "weft-consumerd"])
        with subprocess.Popen(words, stderr=subprocess.PIPE) as daemon:
            assert daemon.stderr is not None and b"is ready" in daemon.stderr.readline()
            self.pid = daemon.pid
            try:
                yield self.command([TRACECTL, "--no-sessiond"])
            finally:
                daemon.terminate()
                daemon.communicate()
