"""Source that plain Clang compiles at once must not keep the plugin busy, or crash it."""

import json
import os
import shutil
import sys
from pathlib import Path

from capped import accepted, refused

shutil.rmtree(sys.argv[1], ignore_errors=True)
os.makedirs(sys.argv[1])
os.chdir(sys.argv[1])
CHECK = ["weft-cc", "-fsyntax-only", "empty.c"]
Path("empty.c").touch()


def entries(name, source, *flags):
    """Builds and records a program. Gives the fields of each function's entry, by its name."""
    Path(name).write_text(source)
    accepted(["weft-cc", name, *flags, "-o", "program"])
    accepted(["tracectl", "record", "--deref", "all", "-o", "trace", "--", "./program"])
    lines = accepted(["tracectl", "print", "--json", "trace"]).stdout.splitlines()
    events = [event for event in map(json.loads, lines) if event["name"].endswith(":entry")]
    return {event["name"][len("app:") : -len(":entry")]: event["fields"] for event in events}


def levels(count, line):
    return "".join(line.format(n=n, below=n - 1) + "\n" for n in range(1, count + 1))


def parameters():
    source = calls = ""
    for count in (4096, 4097):
        source += f"void f{count}({', '.join(f'int a{i}' for i in range(count))}) {{}}\n"
        calls += f"f{count}({', '.join(map(str, range(count)))});\n"
    source += "template <class... Types> void pack(Types... a) {}\n"
    found = entries("many.cpp", f"{source} int main() {{ {calls} pack({'1, ' * 5000} 1); }}")
    assert (found["f4097"]["a127"], list(found["f4097"])[-1]) == (127, "more")
    assert "more" not in found["f4096"]
    assert list(found["pack"])[:3] == ["a", "a_2", "a_3"]


def types_that_double_or_nest():
    source = "union u0 { int a; };\n" + levels(60, "union u{n} {{ union u{below} a, b; }};")
    source += "struct s0 { int a; };\n" + levels(20000, "struct s{n} {{ struct s{below} a; }};")
    source += """
        void wide(union u60* value) {}
        void deep(struct s511* within, struct s512* past, struct s20000* far) {}
        static union u60 zero;
        int main(void) { wide(&zero); deep((void*)&zero, (void*)&zero, (void*)&zero); }"""
    found = entries("types.c", source)
    assert '"b": {' in json.dumps(found["wide"])
    assert [isinstance(value, dict) for value in found["deep"].values()] == [True, False, False]


def a_secret_among_too_many_members():
    members = levels(70, "int m{n};")
    found = entries(
        "members.c",
        f"""#include <weft/trace.h>
        union Many {{ {members} WEFT_SECRET int pin; }};
        struct Long {{ {members} WEFT_SECRET int pin; }};
        union Over {{ struct Long whole; struct {{ char skipped[280]; int last; }} parts; }};
        void f(union Many many, union Over over) {{}}
        int main(void) {{
          f((union Many){{.pin = 31337}}, (union Over){{.whole.pin = 31337}});
        }}""",
    )
    assert "m64" in found["f"]["many"] and "31337" not in json.dumps(found)


def names_that_double():
    """The call is qualified, since Clang's own lookup by arguments would take for ever."""
    source = "template <class A, class B> struct Pair { operator A*() { return 0; } };\n"
    source += "using T0 = int;\n" + levels(40, "using T{n} = Pair<T{below}, T{below}>;")
    source += """
        template <class T> void f(const T* p) {}
        int main() { T40 all; T39* half = all; ::f(half); f<T1>(0); }"""
    found = entries("names.cpp", source)
    assert set(found) == {"main", "Pair::operator Pair<...> *", "f", "f<Pair<int, int>>"}, found
    assert "f:entry(const Pair<...> *p)" in accepted(["tracectl", "list", "./program"]).stdout


def selection_lists():
    Path("long.list").write_text("[exclude]\n" + levels(500_000, "fun:f{n}"))
    source = (
        levels(2000, "void f{n}(void) {{}}") + "void f0(void) {} int main(void) { f0(); f1(); }"
    )
    assert set(entries("listed.c", source, "-fplugin-arg-weft-list=long.list")) == {"main", "f0"}
    Path("long.list").write_text("#" * (16 << 20))
    accepted([*CHECK, "-fplugin-arg-weft-list=long.list"])
    os.truncate("long.list", (16 << 20) + 1)
    for path in ("long.list", "/dev/zero"):
        refused([*CHECK, f"-fplugin-arg-weft-list={path}"], "over the limit of 16 MiB")
    os.remove("long.list")


def response_files():
    for n in range(257):
        Path(f"deep{n}").write_text(f"@deep{n - 1}" if n else "-DEMPTY")
    accepted([*CHECK, "@deep255"])
    refused([*CHECK, "@deep256"], "limit of 256 levels")
    for n in range(40):
        Path(f"wide{n}").write_text(f"@wide{n - 1} " * 2 if n else "")
    refused([*CHECK, "@wide39"], "limit of 65536 files")
    for size in ((64 << 20) + 1, 1 << 36):
        os.truncate("wide0", size)
        refused([*CHECK, "@wide0"], "limit of 64 MiB")
    os.remove("wide0")


parameters()
types_that_double_or_nest()
a_secret_among_too_many_members()
names_that_double()
selection_lists()
response_files()
