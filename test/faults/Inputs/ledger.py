"""Compares what the writers of emit.c finished with what babeltrace2 reads."""

import collections
import mmap
import re
import subprocess
import tempfile
from pathlib import Path

WRITERS, TIMES = 1 << 14, 1 << 20
EVENT = re.compile(r" writer = (\d+), n = (\d+), (.*)check = (\d+) \}$")
DISCARDED = re.compile(r"discarded (\d+) event")


class Ledger:
    def __init__(self, folder):
        self.path = Path(folder, "ledger").absolute()
        with open(self.path, "w+b") as file:
            file.truncate(8 * (WRITERS + TIMES))
            words = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
        self.finished, self.times = words[:WRITERS], words[WRITERS:]


def is_whole(writer, n, middle, check):
    if check != (writer * 40503 + n * 7) % 2**32:
        return False
    if n % 3 == 1:
        return middle == f'text = "{chr(ord("a") + n % 26) * (1 + n % 40)}", '
    return middle.count(f"] = {n}") == (1 + n % 5 if n % 3 == 2 else 0)


def traces_in(folder):
    return sorted(path.parent for path in Path(folder).rglob("metadata"))


class Audit:
    """Of the events of all writers, or of those in `only`."""

    def __init__(self, folder, ledger, only=None):
        self.read = 0
        self.wrong = 0  # Half-written, invented, repeated or out of order.
        self.first_missing = {}
        following = collections.Counter()
        finished_read = collections.Counter()
        words = ["babeltrace2", "--no-delta", "--clock-cycles", folder]
        with tempfile.TemporaryFile("w+") as errors:
            with subprocess.Popen(
                words, stdout=subprocess.PIPE, stderr=errors, text=True, errors="replace"
            ) as reader:
                for line in reader.stdout:
                    self.read += 1
                    found = EVENT.search(line)
                    if only is not None and not (found and int(found[1]) in only):
                        continue
                    if not found or int(found[1]) >= WRITERS:
                        self.wrong += 1
                        continue
                    writer, n = int(found[1]), int(found[2])
                    # A writer may have died between an event and its entry in the ledger.
                    is_due = following[writer] <= n <= ledger.finished[writer]
                    if not is_due or not is_whole(writer, n, found[3], int(found[4])):
                        self.wrong += 1
                        continue
                    if n > following[writer]:
                        self.first_missing.setdefault(writer, following[writer])
                    following[writer] = n + 1
                    finished_read[writer] += n < ledger.finished[writer]
            errors.seek(0)
            self.errors = errors.read()
        self.is_readable = reader.returncode == 0
        # LTTng's counter can step back, which shows as a loss of nearly 2^64.
        self.lost = sum(map(int, DISCARDED.findall(self.errors))) % 2**64
        self.emitted = sum(ledger.finished)
        self.missing = collections.Counter()
        for writer in only or range(WRITERS):
            if ledger.finished[writer] > finished_read[writer]:
                self.missing[writer] = ledger.finished[writer] - finished_read[writer]
                self.first_missing.setdefault(writer, following[writer])

    @property
    def unaccounted(self):
        return abs(sum(self.missing.values()) - self.lost)
