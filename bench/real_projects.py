"""Three of Debian's projects, one for each build system, built unedited with and without Weft.

Run by itself, as `real_projects.py FOLDER [NAME...]`, it runs their own tests, idle and recorded.
"""

import json
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from harness import BIN, PROGRAMS, ROOT, TRACECTL, Words, remove, run

TOOLCHAIN = BIN.parent / "lib" / "cmake" / "Weft" / "toolchain.cmake"


class Project(ABC):
    package: str
    busy_function: str  # One that a useful report must show.

    def __init__(self, work: Path, with_weft: bool, lto: bool = False) -> None:
        run([ROOT / "scripts" / "fetch-source", self.package, work])
        self.source = work / self.package
        self.folder = work / f"{self.package}.{'weft' if with_weft else 'plain'}{'.lto' * lto}"
        self.with_weft = with_weft
        self.cc = BIN / "weft-cc" if with_weft else Path("clang-19")
        self.cxx = BIN / "weft-c++" if with_weft else Path("clang++-19")
        self.flags = "-flto" if lto else ""
        remove(self.folder)
        self.folder.mkdir()

    @abstractmethod
    def configure(self) -> None:
        """As the project's own instructions say, for a release."""

    def build(self) -> float:
        """Returns the CPU time that it took."""
        return run(["ninja", "-j1"], self.folder).cpu

    @abstractmethod
    def tests(self) -> Words:
        """The command that runs them, in the build folder."""

    @abstractmethod
    def workload(self) -> Words:
        """A command that keeps it busy for a tenth of a second or so."""

    def text_from(self, pattern: str, times: int) -> Path:
        path = self.folder / "input.txt"
        files = sorted(self.source.glob(pattern))
        path.write_bytes(b"".join(file.read_bytes() for file in files) * times)
        return path


class Cmark(Project):
    package = "cmark"
    busy_function = "cmark_parse_inlines"

    def configure(self) -> None:
        choice: Words = ["--toolchain", TOOLCHAIN]
        if not self.with_weft:
            choice = [f"-DCMAKE_C_COMPILER={self.cc}", f"-DCMAKE_CXX_COMPILER={self.cxx}"]
        options = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release"]
        options += [f"-DCMAKE_{language}_FLAGS={self.flags}" for language in ("C", "CXX")]
        run(["cmake", self.source, *choice, *options], self.folder)

    def tests(self) -> Words:
        return ["ctest", "--output-on-failure", "--no-tests=error"]

    def workload(self) -> Words:
        return [self.folder / "src" / "cmark", self.text_from("test/spec.txt", 30)]


class Xz(Project):
    package = "xz-utils"
    busy_function = "lzma_mf_find"

    def configure(self) -> None:
        # Its own flags, but with debug information that Debian's valgrind can read.
        options = ["--disable-shared", "--disable-nls", "--disable-doc", "CFLAGS=-O2 -gdwarf-4"]
        run([self.source / "configure", f"CC={self.cc}", *options], self.folder)

    def build(self) -> float:
        return run(["make"], self.folder).cpu

    def tests(self) -> Words:
        return ["make", "check"]

    def workload(self) -> Words:
        return [self.folder / "src" / "xz" / "xz", "-c", self.text_from("src/xz/*.c", 1)]


class JsonCpp(Project):
    package = "libjsoncpp"
    busy_function = "Json::OurReader::readValue"

    def configure(self) -> None:
        options: Words = ["--buildtype=release", self.folder, self.source]
        run(["env", f"CXX={self.cxx}", "meson", "setup", *options])

    def tests(self) -> Words:
        return ["meson", "test", "--timeout-multiplier=0"]

    def workload(self) -> Words:
        program = self.folder / "orders"
        library: Words = [f"-L{self.folder}", f"-Wl,-rpath,{self.folder}", "-ljsoncpp"]
        source: Words = [PROGRAMS / "jsoncpp_orders.cpp", f"-I{self.source}/include"]
        run([self.cxx, "-O2", *source, *library, "-o", program])
        return [program]


PROJECTS: list[type[Project]] = [Cmark, Xz, JsonCpp]


def check(project: Project) -> None:
    project.configure()
    project.build()
    run(project.tests(), project.folder)
    trace = project.folder / "weft.trace"
    # The tests make gigabytes of events, so only the newest are kept.
    record: Words = [TRACECTL, "record", "-o", trace]
    run([*record, "--overwrite", "--buffer-size", "1M", "--", *project.tests()], project.folder)
    summary = run([*record, "--", *project.workload()], quiet=True).stderr
    rows = [
        json.loads(row) for row in run([TRACECTL, "report", trace, "--json"]).stdout.splitlines()
    ]
    if ", 0 lost" not in summary or all(row["function"] != project.busy_function for row in rows):
        sys.exit(f"{project.package}: no {project.busy_function} in the report; {summary}")
    print(f"{project.package} passed its tests, idle and recorded. {summary}", end="")
    print(*run([TRACECTL, "report", trace]).stdout.splitlines()[:6], sep="\n", flush=True)


if __name__ == "__main__":
    for kind in PROJECTS:
        if kind.package in sys.argv[2:] or not sys.argv[2:]:
            check(kind(Path(sys.argv[1]).resolve(), True))
