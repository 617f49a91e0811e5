"""`tracectl list` plans probes as `record --probe` does, and needs no privilege."""

import json
import os
import shutil
import struct
import sys
import unittest
from pathlib import Path

from capped import accepted, refused
from recording import run


def library(name, text, *flags):
    """Builds a shared library from the source `name`."""
    Path(name).write_text(text)
    output = f"./{Path(name).stem}.so"
    run("gcc", "-shared", "-nostdlib", "-w", *flags, name, "-o", output)
    return output


def function(name, body):
    return (
        f".text\n.globl {name}\n.type {name}, @function\n{name}: {body}\n.size {name}, .-{name}\n"
    )


def note(name, operands):
    """Of an SDT probe at the last label 1."""
    return (
        '.pushsection .note.stapsdt, "", @note\n.4byte 8, 3f - 2f, 3\n.asciz "stapsdt"\n'
        f'2: .8byte 1b, 0, 0\n.asciz "test", "{name}", "{operands}"\n3: .balign 4\n.popsection\n'
    )


def listed(path, *words):
    lines = accepted(["tracectl", "list", "--json", path, *words]).stdout.splitlines()
    return {one["name"].split(":", 1)[1]: one for one in map(json.loads, lines)}


def dwarf_of_f(types):
    """A function f with one parameter, whose type is at the label `first` among `types`.

    Their abbreviations are 4: pointer, 5: typedef, 6: struct, 7: member, 8: array, 9: dimension,
    10: type of a function, 11: base. 3 is a parameter, and 12 a namespace.
    """
    name, refers, size = "3, 8", "0x49, 0x13", "0x0b, 0x0b"
    code = "0x11, 1, 0x12, 0x0b"
    kinds = [(0x11, 1, code), (0x2E, 1, f"{name}, {code}"), (5, 0, refers), (0x0F, 0, refers)]
    kinds += [(0x16, 0, refers), (0x13, 1, size), (0x0D, 0, f"{name}, {refers}"), (1, 1, refers)]
    kinds += [(0x21, 0, "0x37, 0x0b"), (0x15, 1, refers), (0x1C, 0, refers), (0x39, 1, name)]
    table = "".join(f".byte {n}, {t}, {c}, {a}, 0, 0\n" for n, (t, c, a) in enumerate(kinds, 1))
    return function("f", "ret") + (
        f'.section .debug_abbrev, ""\n{table}.byte 0\n.section .debug_info, ""\n'
        ".macro refer kind, to\n.byte \\kind\n.long \\to - unit\n.endm\n"
        '.macro member to\n.byte 7\n.asciz "m"\n.long \\to - unit\n.endm\n'
        "unit: .long end - unit - 4\n.short 4\n.long 0\n.byte 8, 1\n.quad f\n.byte 1, 2\n"
        f'.asciz "f"\n.quad f\n.byte 1\nrefer 3, first\n.byte 0\n{types}\n.byte 0\nend:\n'
    )


class Binaries(unittest.TestCase):
    def test_size_of_a_function(self):
        text = function("fits", "ret\n.fill (4 << 20) - 1, 1, 6")
        text += function("past", "ret\n.fill 4 << 20, 1, 6")
        found = listed(library("sizes.s", text))
        self.assertTrue(found["fits"]["can_probe"])
        self.assertIn("larger than 4 MiB", found["past"]["why_not"])

    def test_functions_that_overlap(self):
        count = 50000
        text = ".text\n" + "".join(f".type f{i}, @function\nf{i}: nop\n" for i in range(count))
        text += "ret\n" + "".join(f".size f{i}, .-f{i}\n" for i in range(count))
        found = listed(library("nested.s", text))
        self.assertTrue(found[f"f{count - 65}"]["can_probe"])
        for name in ("f0", f"f{count - 66}"):
            self.assertIn("more than 64 other functions", found[name]["why_not"])

    def test_program_headers(self):
        image = bytearray(Path(library("small.s", function("f", "ret"))).read_bytes())
        for count in (1171, 65000):
            struct.pack_into("<H", image, 56, count)
            Path("headers").write_bytes(image + bytes(56 * count))
            refused(["tracectl", "list", "./headers"], "more than 1170 program headers")

    def test_sections_that_overlap(self):
        text = function("f", "1: nop\nret") + note("a", "8@%rdi " * 10) * 2000
        text += "".join(f"symbol{i}:\n" for i in range(20000))
        image = bytearray(Path(library("overlap.s", text)).read_bytes())
        (start,) = struct.unpack_from("<Q", image, 40)
        headers = [image[at : at + 64] for at in range(start, len(image), 64)]
        symbols_and_notes = [header for header in headers if header[4] in (2, 7)]
        headers += symbols_and_notes * 15000
        struct.pack_into("<H", image, 60, len(headers))
        Path("overlap").write_bytes(image[:start] + b"".join(headers))
        self.assertEqual(set(listed("./overlap")), {"f", "a"})

    def test_a_symbol_that_doubles_with_each_parameter(self):
        def symbol(name, doublings):
            digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:doublings]
            return f"_Z4{name}1PIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)

        sizes = {"fits": 10, "past": 11, "vast": 36}
        text = "".join(function(symbol(*one), "ret") for one in sizes.items())
        found = listed(library("symbols.s", text))
        self.assertTrue(found["fits"]["signature"].startswith("fits(P<int, int>, P<P<int, int>, "))
        for name in ("past", "vast"):
            self.assertEqual(found[name]["signature"], symbol(name, sizes[name]))


class Types(unittest.TestCase):
    def test_parameters(self):
        def source(name, count):
            return f"void {name}({', '.join(f'long p{i}' for i in range(count))}) {{}}\n"

        found = listed(library("wide.c", source("fits", 1024) + source("past", 1025), "-g"))
        self.assertRegex(found["fits"]["remarks"][0], "^p128, .* 872 more are beyond the 128 words")
        self.assertIn("more than 1024 parameters", found["past"]["why_not"])

    def test_cycles_and_depth(self):
        def repeat(count, text):
            return f".rept {count}\n{text}\n.endr\n"

        empty = "last: .byte 6, 1, 0\n"
        shapes = {
            "typedef of itself": "first: refer 5, first",
            "pointer to itself": "first: refer 4, first",
            "array of itself": "first: refer 8, first\n.byte 9, 2, 0",
            "member of itself": "first: .byte 6, 8\n" + repeat(1000, "member first") + ".byte 0",
            "base of itself": "first: .byte 6, 8\n" + repeat(1000, "refer 11, first") + ".byte 0",
            "takes itself": "first: refer 10, first\n" + repeat(5000, "refer 3, first") + ".byte 0",
            "deep": "first:\n" + repeat(50000, ".byte 6, 8\nmember .+5\n.byte 0") + empty,
            "dimensions": "first: refer 8, last\n"
            + repeat(50000, ".byte 9, 1")
            + ".byte 0\n"
            + empty,
            "namespaces": repeat(20000, '.byte 12\n.asciz "n"') + "first:" + empty + ".fill 20000",
        }
        for shape, types in shapes.items():
            with self.subTest(shape):
                found = listed(library("types.s", dwarf_of_f(types)))["f"]
                self.assertEqual([field["name"] for field in found["fields"]], ["arg1"])

    def test_a_list_of_ranges_that_many_share(self):
        unit = ".long 9f - 8f\n8: .short 4\n.long shared\n.byte 8, 1\n.long 0\n{}.byte 0\n9:\n"
        text = dwarf_of_f("first: .byte 6, 1, 0")
        text += unit.format(".rept 10000\n.byte 2\n.long 0\n.endr\n") + unit.format("") * 20000
        text += '.section .debug_abbrev, ""\n'
        text += "shared: .byte 1, 0x11, 1, 0x55, 0x17, 0, 0, 2, 0x2e, 0, 0x55, 0x17, 0, 0, 0\n"
        text += '.section .debug_ranges, ""\n.quad -1, 0\n.rept 50000\n.quad f + 8, f + 9\n.endr\n'
        found = listed(library("ranges.s", text + ".quad 0, 0\n"))["f"]
        self.assertEqual([field["name"] for field in found["fields"]], ["arg1"])


class Sdt(unittest.TestCase):
    def test_arguments(self):
        counts = {"fits": 1024, "past": 1025, "vast": 500000}
        text = function("f", "1: nop\nret")
        text += "".join(note(name, "8@$1 " * count) for name, count in counts.items())
        found = listed(library("arguments.s", text))
        self.assertRegex(found["fits"]["remarks"][0], "^arg129, .* beyond the 128 words")
        for name in ("past", "vast"):
            self.assertIn("more than 1024 arguments", found[name]["why_not"])

    def test_many_sites_that_name_symbols(self):
        sites = (f"v{i}: 1: nop\n" + note("a", f"8@v{i}(%rip) 8@w{i}(%rip)") for i in range(20000))
        found = listed(library("sites.s", ".text\n" + "".join(sites)))["a"]
        self.assertEqual((len(found["sites"]), len(found["remarks"])), (20000, 20000))


class Probes(unittest.TestCase):
    def test_length(self):
        for size in (16 << 10, 120 << 10):
            refused(
                ["tracectl", "record", "--probe", ":" * (size + 1), "true"], "longer than 16 KiB"
            )

    def test_prototypes(self):
        path = library("typed.s", function("f", "ret"))
        prototype = f"f({','.join(['int'] * 1025)})"
        refused(["tracectl", "list", path, "-e", prototype], "more than 1024 parameters")

    @unittest.skipUnless(os.geteuid() == 0, "it loads a BPF program")
    def test_places(self):
        path = library("returns.s", function("f", "call *%rax\n.fill 262143, 1, 0xc3"))
        command = ["tracectl", "record", "--buffer-size=64K", "--probe", f"{path}:f", "true"]
        refused(command, "more than the 262143 places", megabytes=400)


folder = sys.argv.pop(1)
shutil.rmtree(folder, ignore_errors=True)
os.makedirs(folder)
os.chdir(folder)
unittest.main()
