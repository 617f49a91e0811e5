"""A session daemon of the benchmark's own."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness import Words, run


class Lttng:
    def __init__(self, home: Path) -> None:
        home.mkdir(exist_ok=True)
        home.chmod(0o777)
        # Root would get the machine's own daemon.
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        self.prefix = [*(user if os.geteuid() == 0 else []), "env", f"LTTNG_HOME={home}"]

    def command(self, words: Words) -> list[str]:
        return [*self.prefix, *map(str, words)]

    @contextmanager
    def daemon(self) -> Iterator[list[str]]:
        """Gives the words that run its client."""
        daemon = subprocess.Popen(self.command(["lttng-sessiond", "--no-kernel", "--quiet"]))
        try:
            client = self.command(["lttng", "--no-sessiond"])
            while (
                daemon.poll() is None
                and subprocess.run([*client, "list"], capture_output=True).returncode
            ):
                time.sleep(0.05)
            yield client
        finally:
            daemon.terminate()
            daemon.wait()

    @contextmanager
    def flight_recorder(self, event: str, *options: str) -> Iterator[None]:
        """Records `event` with its thread id, into overwriting rings of the default size."""
        with self.daemon() as client:
            run([*client, "create", "bench", "--snapshot"])
            run([*client, "enable-event", "--userspace", event, *options])
            run([*client, "add-context", "--userspace", "--type=vtid"])
            run([*client, "start"])
            yield
