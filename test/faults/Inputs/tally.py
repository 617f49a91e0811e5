"""What a scenario did, and which promises it saw broken."""

import collections


class Tally:
    def __init__(self):
        self.done = collections.Counter()
        self.broken = collections.Counter()
        self.details = []

    def count(self, what, number=1):
        self.done[what] += number

    def forbid(self, what, number, detail=""):
        if number:
            self.broken[what] += int(number)
            self.details.append(f"{what}: {detail}")

    def require_exact(self, audit, detail=""):
        """Emitted = read + lost."""
        self.count("events", audit.emitted)
        self.count("counted as lost", audit.lost)
        self.require_sound(audit, detail)
        self.forbid("events unaccounted for", audit.unaccounted, detail)

    def require_sound(self, audit, detail=""):
        self.forbid("traces unreadable", not audit.is_readable, f"{detail} {audit.errors[-500:]}")
        self.forbid("events wrong", audit.wrong, detail)

    def __str__(self):
        done = ", ".join(f"{number:,} {what}" for what, number in self.done.items() if number)
        broken = ", ".join(f"{number:,} {what}" for what, number in self.broken.items())
        return f"{done}: {broken or 'all held'}"
