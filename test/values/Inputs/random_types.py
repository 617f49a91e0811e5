"""Random C and C++ types. Each can give a variable a random value, and print it as JSON."""

import json
import subprocess

MAX_SIZE = 320  # With padding, this stays within what the trace shows of one object.


def ask_compiler():
    """The macros by which the compiler describes its target."""
    lines = subprocess.check_output(["weft-cc", "-dM", "-E", "-xc", "/dev/null"], text=True)
    return {line.split()[1]: line.split()[-1] for line in lines.splitlines()}


TARGET = ask_compiler()
POINTER_BITS = int(TARGET["__POINTER_WIDTH__"])


def put(text):
    return f"show_text({json.dumps(text)});"


def put_object(members):
    code = [put("{")]
    for index, (name, show) in enumerate(members):
        code += [put(("," if index else "") + f'"{name}":'), show]
    return "".join(code) + put("}")


class Type:
    """`size` is an upper bound, padding included."""

    size = 16
    is_trivial = True

    def declare(self, name):
        return f"{self.name} {name}"


class Integer(Type):
    def __init__(self, name, bits, signed):
        self.name, self.bits, self.signed = name, bits, signed
        self.size = 16 if bits > 64 else 8

    def literal(self, rng):
        low = -(1 << self.bits - 1) if self.signed else 0
        high = low + (1 << self.bits) - 1
        value = rng.choice([low, high, 0] + [rng.randint(low, high)] * 5) % (1 << 128)
        return f"({self.name})((uwide){value >> 64}ULL << 64 | {value % (1 << 64)}ULL)"

    def assign(self, place, rng):
        return f"{place} = {self.literal(rng)};"

    def show(self, place):
        return f"show_{'signed' if self.signed else 'unsigned'}({place});"


class BitField(Integer):
    def declare(self, name):
        return f"{self.name} {name} : {self.bits}"


class Bool(Integer):
    def show(self, place):
        return f'show_text({place} ? "true" : "false");'


class Enum(Integer):
    def __init__(self, name, base, rng):
        super().__init__(f"enum {name}", base.bits, base.signed)
        values = rng.sample(range(-100 if base.signed else 0, 100), 3)
        self.labels = [f"{name}_{index}" for index in range(3)]
        body = ", ".join(f"{label} = {value}" for label, value in zip(self.labels, values))
        self.definition = f"enum {name} : {base.name} {{ {body} }};"

    def literal(self, rng):
        return rng.choice(self.labels) if rng.random() < 0.7 else super().literal(rng)

    def show(self, place):
        named = [f"if ({place} == {label}) {put(json.dumps(label))} else " for label in self.labels]
        return "".join(named) + super().show(place)


class Float(Integer):
    def literal(self, rng):
        digits = rng.getrandbits(min(self.bits, 64))
        exponent = rng.randint(-3, 10) - min(self.bits, 64)
        return f"({self.name}){rng.choice(['', '-'])}{digits:#x}p{exponent}L"

    def show(self, place):
        return f"show_float({'(float)' if self.bits < 24 else ''}{place}, {self.bits});"


class Address(Integer):
    def literal(self, rng):
        return f"({self.name}){rng.choice([0, rng.getrandbits(self.bits)])}UL"

    def show(self, place):
        return f"show_address({place});"


class Text(Integer):
    def literal(self, rng):
        return "0" if rng.random() < 0.1 else f'"{"w%x" % rng.getrandbits(rng.randint(1, 120))}"'

    def show(self, place):
        return f"show_string({place});"


class Complex(Type):
    size = 32

    def __init__(self, part):
        self.name, self.part = f"_Complex {part.name}", part

    def assign(self, place, rng):
        return "".join(self.part.assign(f"__{half}__ {place}", rng) for half in ("real", "imag"))

    def show(self, place):
        return put_object((h, self.part.show(f"__{h}__ {place}")) for h in ("real", "imag"))


class Array(Type):
    def __init__(self, element, count):
        self.element, self.count = element, count
        self.size = element.size * count
        self.is_trivial = element.is_trivial

    def declare(self, name):
        return self.element.declare(f"{name}[{self.count}]")

    def assign(self, place, rng):
        return "".join(self.element.assign(f"{place}[{i}]", rng) for i in range(self.count))

    def show(self, place):
        elements = [self.element.show(f"{place}[{i}]") for i in range(self.count)]
        return put("[") + put(",").join(elements) + put("]")


class Vector(Array):
    declare = Type.declare

    def __init__(self, name, element, element_size, size):
        super().__init__(element, size // element_size)
        self.name, self.size = name, 2 * size
        self.definition = f"typedef {element.name} {name} __attribute__((vector_size({size})));"


class Record(Type):
    """`members` includes those of bases. Of a union, it is the one in use."""

    def __init__(self, name, definition, members, size, is_trivial):
        self.name, self.members, self.size, self.is_trivial = name, members, size, is_trivial
        self.definition = definition

    def assign(self, place, rng):
        return "".join(member.assign(f"{place}.{name}", rng) for name, member in self.members)

    def show(self, place):
        members = [(name, member.show(f"{place}.{name}")) for name, member in self.members]
        if self.name.startswith("union"):
            members.append(("*", put("0")))
        return put_object(members)


INTEGERS = [
    Integer(f"{sign} {name}", bits, sign == "signed")
    for sign in ("signed", "unsigned")
    for name, bits in [("char", 8), ("short", 16), ("int", 32), ("long long", 64)]
]
FLOATS = [
    Float("float", 24, True),
    Float("double", 53, True),
    Float("long double", int(TARGET["__LDBL_MANT_DIG__"]), True),
]
RARE = [
    Integer("char", 8, "__CHAR_UNSIGNED__" not in TARGET),
    Integer("long", POINTER_BITS, True),
    Integer("_BitInt(70)", 70, True),
    Integer("_BitInt(7)", 7, True),
    Integer("_BitInt(37)", 37, True),
    Integer("unsigned _BitInt(100)", 100, False),
    Bool("bool", 1, False),
    Address("void *", POINTER_BITS, False),
    Address("int *", POINTER_BITS, False),
    *map(Complex, [*FLOATS, INTEGERS[2]]),
]
if "__SIZEOF_INT128__" in TARGET:
    RARE += [Integer("__int128", 128, True), Integer("unsigned __int128", 128, False)]
if "__FLT16_MANT_DIG__" in TARGET:
    RARE.append(Float("_Float16", 11, True))
if "__SIZEOF_FLOAT128__" in TARGET:
    RARE.append(Float("__float128", 113, True))
TEXT = Text("const char *", 64, False)


class TypeMaker:
    def __init__(self, rng, is_cxx):
        self.rng, self.is_cxx = rng, is_cxx
        self.definitions = []
        self.names = 0

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def define(self, made):
        self.definitions.append(made.definition)
        return made

    def scalar(self, in_union=False):
        rng = self.rng
        kind = rng.random()
        if kind < 0.06:
            return self.define(Enum(self.name("E"), rng.choice(INTEGERS), rng))
        if kind < 0.14:
            element, size = rng.choice([(FLOATS[0], 4), (FLOATS[1], 8), (INTEGERS[1], 2)])
            return self.define(Vector(self.name("V"), element, size, rng.choice([8, 16, 16, 32])))
        if kind < 0.2 and not in_union:  # The trace follows no pointer in a union.
            return TEXT
        return rng.choice(rng.choice([INTEGERS, FLOATS[:2], FLOATS, INTEGERS, RARE]))

    def any(self, depth=2, in_union=False):
        if depth == 0 or self.rng.random() < 0.55:
            return self.scalar(in_union)
        return self.record(depth, in_union)

    def member(self, depth, in_union):
        rng = self.rng
        kind = rng.random()
        if kind < 0.15:
            base = rng.choice(INTEGERS)
            return BitField(base.name, rng.randint(1, base.bits), base.signed)
        made = self.any(depth - 1, in_union)
        is_char = getattr(made, "name", "") == "char"  # An array of these is text.
        return Array(made, rng.randint(1, 4)) if kind < 0.3 and not is_char else made

    def record(self, depth, in_union=False, may_be_union=True):
        rng = self.rng
        tag = self.name("S")
        is_union = may_be_union and rng.random() < 0.12
        in_union |= is_union
        is_class = self.is_cxx and not in_union
        bases, members, body, size, is_trivial = [], [], [], 16, True
        while self.is_cxx and not is_union and depth > 1 and rng.random() < 0.25 and size < 100:
            base = self.record(depth - 1, in_union, False)
            if size + base.size > MAX_SIZE:
                break
            bases.append(base.name.split()[1])
            members += base.members
            size += base.size
            is_trivial &= base.is_trivial
        for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 6])):
            member = self.member(depth, in_union)
            if size + member.size > MAX_SIZE:
                continue
            members.append((self.name("m"), member))
            overlaps = self.is_cxx and isinstance(member, Record) and rng.random() < 0.3
            body.append("[[no_unique_address]] " * overlaps + member.declare(members[-1][0]) + ";")
            body += ["int : 3;"] * (not is_union and rng.random() < 0.04)
            size += member.size
            is_trivial &= member.is_trivial
        if is_class and rng.random() < 0.2:
            body.append(rng.choice([f"~{tag}() {{}}", f"virtual void {tag}_method() {{}}"]))
            is_trivial = False
        packed = is_trivial and rng.random() < 0.1
        attribute = "__attribute__((packed)) " if packed else ""
        if not packed and rng.random() < 0.05:
            attribute = "__attribute__((aligned(16))) "
        keyword = "union" if is_union else "struct"
        head = f"{keyword} {attribute}{tag}{' : ' if bases else ''}{', '.join(bases)}"
        if is_union and members:
            members = [rng.choice(members)]
        definition = f"{head} {{ {' '.join(body)} }};"
        return self.define(Record(f"{keyword} {tag}", definition, members, size, is_trivial))
