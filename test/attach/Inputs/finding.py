"""Names, debug information in all its places, and what is said when something is missing."""

import json
import os
import random
import shutil
import unittest
from pathlib import Path

from attaching import UNAVAILABLE, build, events, main, probes, record, refusal
from recording import run

GETS = [
    ("shop::Store::get:entry", {"key": 2}),
    ("shop::Store::get:return", {"retval": 2}),
    ("shop::Store::get:entry", {"key": "k"}),
    ("shop::Store::get:return", {"retval": 109}),
]


def traced(program, *what, **options):
    done, trace = record(*probes(*(f"{program}:{one}" for one in what)), program, **options)
    return [
        (name, {k: v for k, v in fields.items() if k != "this"}) for name, fields in events(trace)
    ], done.stderr


def listed(*words):
    return [
        json.loads(line) for line in run("tracectl", "list", "--json", *words).stdout.splitlines()
    ]


def survives_damage_to(path):
    rng = random.Random(1)
    whole = path.read_bytes()
    for _ in range(int(os.environ.get("WEFT_DAMAGE_ROUNDS", 60))):
        damaged = bytearray(whole)
        for _ in range(rng.choice([3, 30, 300])):
            damaged[rng.randrange(len(whole))] = rng.choice([0, 255, rng.randrange(256)])
        path.write_bytes(damaged)
        done = run("tracectl", "list", "./damaged", status=None)
        assert done.returncode in (0, 1), (done.returncode, done.stderr)


def setUpModule():
    build("names", "g++", "-g", "-O2", "names.cpp")


class Names(unittest.TestCase):
    def test_spellings(self):
        for spelling in ("shop::Store::get", "*Store::*", "_ZN*5Store3get*"):
            self.assertEqual(traced("./names", spelling)[0], GETS)
        self.assertEqual(traced("./names", "shop::Store::get", "*::get")[0], GETS)
        for spelling in ("_ZN4shop5Store3getEi", "shop::Store::get(int)"):
            self.assertEqual(traced("./names", spelling)[0], GETS[:2])
        self.assertEqual(len(traced("./names", "shop::twice")[0]), 4)
        self.assertEqual(
            traced("./names", "shop::twice<long>")[0][0], ("shop::twice<long>:entry", {"value": 4})
        )

    def test_an_ifunc_is_its_implementation(self):
        expected = [("picked:entry", {"n": 1}), ("picked:return", {"retval": 201})]
        self.assertEqual(traced("./names", "picked")[0], expected)

    def test_a_cold_part_is_no_entry(self):
        self.assertIn("split.cold", run("nm", "names").stdout)
        values = [list(fields.values()) for _, fields in traced("./names", "split*")[0]]
        self.assertEqual(values, [[1], [-1], [2], [2]])
        self.assertIn("a part of split", refusal(*probes("./names:split.cold"), "./names"))

    def test_a_clone(self):
        self.assertRegex(run("nm", "names").stdout, r"cloned.*\.(isra|constprop)")
        found = traced("./names", "cloned")[0]
        self.assertEqual(found[0], ("cloned:entry", {"unused": UNAVAILABLE, "fixed": 9, "n": 5}))
        self.assertEqual(found[1], ("cloned:return", {"retval": 45}))

    def test_folded_twins(self):
        flags = ["-g", "-O2", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"]
        found, errors = traced(build("folded", "clang++", *flags, "names.cpp"), "twin_b")
        self.assertEqual(
            [fields for name, fields in found if name == "twin_b:entry"], [{"n": 1}, {"n": 2}]
        )
        self.assertIn("its code is also that of twin_a", errors)

    def test_inlined(self):
        self.assertIn(
            "it exists only inlined, in 1 place", refusal(*probes("names:only_inlined"), "./names")
        )

    def test_inlined_in_another_unit(self):
        both = "extern volatile long total; inline void bump(long n) { total = total + n; }"
        Path("kept.cpp").write_text(both + "volatile long total; void (*kept)(long) = bump;")
        Path("folds.cpp").write_text(both + "int main(int n, char**) { bump(n); }")
        build("units", "g++", "-g", "-O2", "kept.cpp", "folds.cpp")
        (function,) = listed("./units", "-e", "units:bump:entry")
        self.assertRegex(function["remarks"][0], "also inlined in 1 place")

    def test_versions(self):
        Path("versions.c").write_text(
            'int old(int n) { return n + 1; } __asm__(".symver old, step@V1");'
            'int new(int n) { return n + 2; } __asm__(".symver new, step@@V2");'
        )
        Path("versions.map").write_text("V1 { global: step; local: *; }; V2 { global: step; } V1;")
        Path("user.c").write_text(
            'int step(int), first(int); __asm__(".symver first, step@V1");'
            "int main() { return step(first(0)) - 3; }"
        )
        build(
            "libv.so",
            "gcc",
            "-g",
            "-shared",
            "-fPIC",
            "versions.c",
            "-Wl,--version-script=versions.map",
        )
        build("user", "gcc", "user.c", "-L.", "-lv", "-Wl,-rpath,$ORIGIN")
        for name, results in [("step", [1, 3]), ("step@V1", [1]), ("step@@V2", [3])]:
            _, trace = record(*probes(f"libv:{name}"), "./user")
            self.assertEqual(trace.values("libv:step:return", "retval"), results)
        self.assertIn("takes that from a library", refusal(*probes("./user:step"), "./user"))

    def test_the_list(self):
        text = run("tracectl", "list", "names").stdout
        self.assertRegex(
            text,
            r":get  long shop::Store::get\(const char \*key\) const  \S+names.cpp:\d+",
        )
        self.assertIn("names:only_inlined  cannot be probed: it exists only inlined", text)
        self.assertIn("names:_start  cannot be probed", text)
        (function,) = listed("./names", "-e", "split")
        self.assertEqual(function["fields"], [{"name": "n", "type": "long"}])
        self.assertFalse(function["sites"][0]["stepped"])


class DebugInformation(unittest.TestCase):
    def check(self, program):
        self.assertEqual(traced(program, "shop::Store::get")[0], GETS)

    def split_off(self, name, *flags):
        build(name, "g++", "-g", *flags, "names.cpp")
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", name, f"{name}.debug")
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={name}.debug", name)

    def test_forms(self):
        for flags in (
            "g++ -gdwarf-4 -O1 -fdebug-types-section -no-pie",
            "g++ -g -gsplit-dwarf -O1",
            "g++ -g -flto -static",
            "clang++ -gdwarf-4 -gsplit-dwarf -O1",
            "clang++ -gdwarf-5 -O2 -gz -fuse-ld=lld",
        ):
            with self.subTest(flags):
                self.check(build("form", *flags.split(), "names.cpp"))

    def test_missing_split_dwarf(self):
        build("lost.o", "g++", "-g", "-gsplit-dwarf", "-c", "names.cpp")
        os.remove("lost.dwo")
        found, errors = traced(build("lost", "g++", "lost.o"), "split")
        self.assertEqual(found[0], ("split:entry", {}))
        self.assertIn("lost.dwo, which is missing or of another build", errors)

    def test_packages(self):
        Path("first.cpp").write_text("double first(double x) { return x; }")
        for compiler, version, packer in [
            ("g++", 4, "dwp"),
            ("g++", 5, "llvm-dwp"),
            ("clang++", 4, "llvm-dwp"),
            ("clang++", 5, "llvm-dwp"),
        ]:
            with self.subTest(compiler=compiler, version=version):
                flags = [compiler, "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c"]
                objects = [build(f"{name}.o", *flags, f"{name}.cpp") for name in ("first", "names")]
                build("packed", compiler, *objects)
                expected = run("tracectl", "list", "./packed").stdout
                run(packer, "first.dwo", "names.dwo", "-o", "packed.dwp")
                for name in ("first.dwo", "names.dwo"):
                    os.remove(name)
                self.assertEqual(run("tracectl", "list", "./packed").stdout, expected)
                self.check("./packed")
        shutil.copy("packed.dwp", "damaged.dwp")
        shutil.copy("packed", "damaged")
        survives_damage_to(Path("damaged.dwp"))

    def test_dwz(self):
        shutil.copy("names", "one")
        shutil.copy("names", "two")
        run("dwz", "-m", "common.debug", "one", "two")
        self.check("./one")
        os.remove("common.debug")
        self.assertIn("needs common.debug, which is missing", traced("./one", "split")[1])

    def test_debug_link_and_build_id(self):
        self.split_off("linked")
        self.check("./linked")
        identity = run("readelf", "-n", "linked").stdout.split("Build ID: ")[1].split()[0]
        os.renames("linked.debug", f"store/.build-id/{identity[:2]}/{identity[2:]}.debug")
        self.assertIn("it is stripped", refusal(*probes("./linked:split"), "./linked"))
        environment = {**os.environ, "WEFT_DEBUG_PATH": "store"}
        self.assertEqual(traced("./linked", "shop::Store::get", env=environment)[0], GETS)

    def test_a_mismatch(self):
        for flag in ("-Wl,--build-id", "-Wl,--build-id=none"):
            self.split_off("other", "-O1", flag)
            self.split_off("stale", flag)
            self.check("./stale")
            shutil.copy("other.debug", "stale.debug")
            self.assertRegex(
                refusal(*probes("./stale:split"), "./stale"), r"stale\.debug is of another build"
            )

    def test_prototypes(self):
        build("bare", "g++", "-O1", "names.cpp")
        found, errors = traced("./bare", "split")
        self.assertEqual(found[:2], [("split:entry", {}), ("split:return", {})])
        self.assertIn("the values of split are not shown: it has no debug information", errors)
        self.assertEqual(
            traced("./bare", "long split(long n)")[0][1], ("split:return", {"retval": -1})
        )
        self.assertEqual(
            traced("./bare", "long _ZNK4shop5Store3getEPKc(void *this, char *key)")[0], GETS[2:]
        )
        self.assertIn(
            "is overloaded", refusal(*probes("./bare:shop::Store::get(long n)"), "./bare")
        )
        self.assertIn(
            "the layout of Thing is unknown",
            refusal(*probes("./bare:int split(Thing t)"), "./bare"),
        )


class Methods(unittest.TestCase):
    def entry(self, program, prototype):
        found, self.errors = traced(program, prototype)
        self.assertEqual(len(found), 2, prototype)
        return found[0][1]

    def test_with_debug_information(self):
        program = build("methods", "g++", "-g", "methods.cpp")
        for prototype, fields in [
            ("long Counter::add(int n, char *text)", {"n": 3, "text": "a"}),
            ("Counter::add(void *this, int n)", {"n": 3}),
            ("Counter::find(const std::string&)", {"key": "four"}),
            ("long Counter::find(const std::string &name)", {"name": "four"}),
            ("long Counter::find(Point at)", {"at": {"x": 5, "y": 6}}),
            ("Counter::peek(size_t) const", {"index": 7}),
            ("long Counter::make(int n)", {"n": 8}),
        ]:
            self.assertEqual(self.entry(program, prototype), fields)

    def test_without(self):
        program = build("untyped", "g++", "methods.cpp")
        self.assertEqual(self.entry(program, "Counter::peek(size_t i) const"), {"i": 7})
        self.assertEqual(self.entry(program, "static long Counter::make(int n)"), {"n": 8})
        self.assertEqual(self.entry(program, "Counter::find(const std::string &s)"), {"s": "four"})
        self.assertIn("so it is taken for a method", self.errors)
        self.assertEqual(self.entry(program, "long space::loose(int n)"), {"n": 9})
        self.assertIn("nothing shows that it is a method", self.errors)
        self.assertIn(
            "nothing shows whether it takes `this`",
            refusal(*probes("./untyped:long Counter::make(int n)"), program),
        )


class Mistakes(unittest.TestCase):
    def test_messages(self):
        Path("text").write_text("hello\n")
        Path("cut").write_bytes(Path("names").read_bytes()[:5000])
        build("names.o", "g++", "-c", "names.cpp")
        for spec, message in [
            ("./names:splat", "has no function splat; did you mean split"),
            ("./names:get", "did you mean shop::Store::get"),
            ("Store::get", "write FILE:FUNCTION"),
            ("sdt:./names:x", "write sdt:FILE:PROVIDER:NAME"),
            ("sdt:./names:a:b", "has no SDT probes"),
            ("./absent:f", "cannot open ./absent: No such file"),
            ("./text:f", "text is not an ELF program or library"),
            ("./cut:f", "cut is damaged or cut short"),
            ("./names.o:split", "is not linked yet"),
        ]:
            shutil.rmtree("t", ignore_errors=True)
            self.assertIn(message, refusal(*probes(spec), "./names"))
            self.assertFalse(Path("t").exists())

    def test_damage_anywhere_is_survived(self):
        shutil.copy("names", "damaged")
        survives_damage_to(Path("damaged"))


class Debian(unittest.TestCase):
    def test_libc(self):
        specs = ["libc:malloc", "libc:strlen", "libc:DIR *opendir(const char *name)"]
        done, trace = record(*probes(*specs), "ls", "/usr")
        self.assertEqual(done.stdout, run("ls", "/usr").stdout)
        self.assertEqual(trace.values("libc:opendir:entry", "name"), ["/usr"])
        self.assertIn(32816, trace.values("libc:malloc:entry", "bytes"))
        self.assertEqual(trace.counts["libc:malloc:entry"], trace.counts["libc:malloc:return"])
        lengths = [
            (a, b) for a, b in zip(events(trace), events(trace)[1:]) if a[0] == "strlen:entry"
        ]
        self.assertGreater(len(lengths), 3)
        for (_, arguments), (_, result) in lengths:
            self.assertEqual(len(arguments["arg1"]), result["retval"])

    def test_a_tail_call_that_hides_the_result(self):
        done, _ = record(*probes("libc:fopen"), "true")
        self.assertIn("jumping to __fopen_internal, its result is seen only if", done.stderr)

    def test_ifuncs_that_share_code(self):
        self.assertIn(
            "its code is also that of memmove",
            run("tracectl", "list", "libc", "-e", "memcpy").stdout,
        )

    def test_every_function_of_libc(self):
        words = ["sort", "-r", __file__]
        done, trace = record(*probes("libc:*"), *words)
        self.assertEqual(done.stdout, run(*words).stdout)
        self.assertGreater(len(trace.counts), 100)
        self.assertNotIn("the kernel refuses", done.stderr)


main()
