"""Makes random filters over given operands."""

import random
from dataclasses import dataclass

ORDERS = ["==", "!=", "<", "<=", ">", ">="]
INTEGERS = "0 1 2 3 7 -1 -2 0x10 017 100 127 128 255 256 -128 0xff7 0x240 65535 2147483647".split()
INTEGERS += "-2147483648 4294967295 0x7fffffffffffffff 0x8000000000000000".split()
REALS = "0.0 0.5 1.0 1.5 -1.5 2.5e2 -0.25 1e30".split()
PATTERNS = ["", "*", "a", "a*", "ab", "*b", "a*c", "*b*", "abc", r"a\*", "report:*", "report:emea"]
PATTERNS += ["report:", "report:e*a", "*:*"]


@dataclass
class Expressions:
    seed: int
    integers: list
    reals: list
    texts: list
    truths: list = None  # What may stand alone as a condition. Without it, any integer.

    def __post_init__(self):
        self.random = random.Random(self.seed)

    def pick(self, choices):
        return self.random.choice(choices)

    def integer(self, depth):
        roll = self.random.random()
        if depth == 0 or roll < 0.55:
            return self.pick(self.integers)
        if roll < 0.65:
            return f"{self.pick('-~+')}({self.integer(depth - 1)})"
        if roll < 0.75:
            count = self.pick(["0", "1", "4", "31", "63", "64", self.pick(self.integers)])
            return f"{self.integer(depth - 1)} {self.pick(['<<', '>>'])} {count}"
        right = self.pick([self.pick(INTEGERS), self.integer(depth - 1)])
        return f"{self.integer(depth - 1)} {self.pick('&&|^')} {right}"

    def comparison(self):
        roll = self.random.random()
        orders = ORDERS
        if roll < 0.55:
            sides = [self.integer(2), self.pick([*INTEGERS, *INTEGERS, *self.integers])]
        elif roll < 0.75:
            sides = [self.pick(self.reals), self.pick([*REALS, *REALS, "1", "0", *self.reals])]
        elif roll < 0.8:
            sides = [self.pick(self.integers), self.pick(REALS + self.reals)]
        else:
            sides = [self.pick(self.texts), self.pick([f'"{p}"' for p in PATTERNS] + self.texts)]
            orders = ORDERS[:2]
        if self.random.random() < 0.2:
            sides.reverse()
        return f" {self.pick(orders)} ".join(sides)

    def filter(self, depth=2):
        roll = self.random.random()
        if depth == 0 or roll < 0.35:
            if self.random.random() < 0.9:
                return self.comparison()
            return self.pick(self.truths) if self.truths else self.integer(1)
        if roll < 0.5:
            return f"!({self.filter(depth - 1)})"
        both = f"{self.filter(depth - 1)} {self.pick(['&&', '||'])} {self.filter(depth - 1)}"
        return self.pick([both, f"({both})"])
