"""The fleet answers each question as the local readers do."""

import random
import re
import shutil

import fleets
from fleets import Fleet, Server, ask
from sessions import ctl, refused

SCRIPT = [
    "work 40",
    "enter",
    "work 9",
    "|",
    "|",
    "enter",
    "work 33",
    "leave",
    "|",
    "leave",
    "work 20",
]
FILTERS = [
    "n > 50",
    "retval < 0",
    "n > 1 || retval < 0",
    'line == "GET *"',
    'line == "GET /b\\*c"',
    'line == "*DROP TABLE*"',
    'line == "\'; DROP TABLE weft.loads; --"',
    'line == "\\",\\"n\\":1*\\x1b*J"',
    'line == "*\\xff*" || line == "ends,"',
    'line != "" && line.size > 6',
    "line == nullptr",
    "line[3] == 0xc3 || line[0] == 'G'",
    'key == "kkk*"',
    'key == "*k"',
    "key.size == 3000",
    'o.state == "kError*" && o.grade != "b"',
    "o.weight != o.weight",
    "o.weight == 1.4 || ratio == 0.7",
    "ratio > 1 && -o.weight <= 0",
    "items.size < 3 || items[2] == 0",
    "!(items[1] == 1)",
    "limit == nullptr || limit",
    "parent && parent->weight == 0.1",
    "parent->tenant == 9 || o.tenant == 0",
    "mask < 0 && mask >> 60 == 15 && ~mask & 8",
    "1 << wait == 2",
    "1 << n > 4",
    '$ctx.procname == "sh*" && $ctx.vtid != $ctx.vpid && n < 20',
    "id > 3",
    "nothing == 1",
]
ARGUMENTS = ["line", "key", "o", "o.state", "o.weight", "items", "items[1]", "limit", "parent"]
ARGUMENTS += ["parent->grade", "wait", "retval", "id", "level", ".host"]


def functions_and_threads(fleet):
    fleet.check_all("shop.trace")
    calls = {row["function"]: row["calls"] for row in fleet.ask("report")}
    assert (calls["Handle"], calls["Serve"], calls["Job"]) == (204, 3, 15), calls
    assert fleet.check("shop.trace", "slowest")
    slow = ask("slowest", "-e", "Handle", "-n", 50, "shop.trace")
    tid = next(call["tid"] for call in slow if call["tid"] != call["pid"])
    for selectors in (
        ["-e", "Fib", "-e", "Look*", "-e", "Session"],
        ["-x", "Parse", "-x", "call:*"],
        ["-e", "Job:return"],
        ["--pid", slow[0]["pid"]],
        ["--tid", tid],
        ["--tid", slow[0]["pid"], "-e", "Session", "-e", "Job", "-e", "Serve"],
    ):
        assert fleet.check("shop.trace", "report", *selectors)
    for name in ("Serve", "Session", "Job", "Work"):
        assert fleet.check("shop.trace", "slowest", "-e", name, "-n", 3)
    assert not fleet.ask("report", "--pid", 1 << 30)


def texts(fleet):
    for words in (
        ["report"],
        ["report", "--sort", "p90", "-n", 4],
        ["slowest"],
        ["slowest", "-n", 5],
    ):
        lines = ctl(*words, *fleet.words).stdout.splitlines()
        ours = [line for line in lines if not re.match(r" {22}(on |in chunk | +and )", line)]
        ours = [re.sub(r"(all of thread \d+) on .*\)", r"\1)", line) for line in ours]
        assert ours == ctl(*words, "shop.trace").stdout.splitlines(), words
        assert not any("\x1b" in line for line in lines)


def filters(fleet):
    matched = [bool(fleet.check("shop.trace", "report", "-f", text)) for text in FILTERS]
    assert [text for text, any in zip(FILTERS, matched) if not any] == [
        "n > 1 || retval < 0",
        'key == "*k"',
        "nothing == 1",
    ]
    assert fleet.check("shop.trace", "slowest", "-e", "Handle", "-f", 'line == "GET *" && n > 9')


def the_largest_filters(fleet):
    """Each has about as many operands and operators as are allowed, and nests deeply in SQL."""
    for text in (" || ".join(f"items[1] == {n}" for n in range(64)), "n" + " | n" * 127):
        assert fleet.check("shop.trace", "report", "-f", text)


def random_filters(fleet):
    choose = random.Random(1).choice
    numbers = (
        "o.tenant o.state items.size items[0] items[2] limit mask wait key.size key[4] 0 1 3 64"
    )
    numbers = [*numbers.split(), "parent->tenant"]

    def integer(depth):
        if depth == 0 or choose(range(3)) == 0:
            return choose(numbers)
        operator = choose("& | ^ << >> && || < == != >=".split())
        sign = choose(["", "", "!", "-", "~"])
        return f"{sign}({integer(depth - 1)} {operator} {integer(depth - 1)})"

    for _ in range(40):
        other = choose(["o.weight > 0.7", "ratio", 'key == "*:*3"', 'o.state != "kBusy"'])
        fleet.check("shop.trace", "report", "-f", f"{integer(3)} {choose(['&&', '||'])} {other}")


def arguments(fleet):
    for argument in ARGUMENTS:
        assert fleet.check("shop.trace", "report", "--by", argument)
    assert fleet.check("shop.trace", "report", "--by", "n", "-f", "n & 1")
    assert fleet.check("shop.trace", "report", "--by", "retval", "-f", "n & 1")
    assert "no function" in refused("report", "--by", "o.nothing", *fleet.words)


def many_values(fleet):
    ctl("record", "-o", "flood.trace", "-e", "Parse", "--", "./shop", input="flood 10500\n")
    other = Fleet(fleet.server, "flood")
    other.load("flood.trace")
    assert len(other.check("flood.trace", "report", "--by", "n")) == 10001


def times(fleet):
    """In a copy from last week, with a new minute beginning halfway through."""
    middle = sorted(call["start"] for call in fleet.ask("slowest", "-e", "Handle", "-n", 300))[100]
    seconds, nanos = map(int, middle.rstrip("Z").rsplit(":", 1)[1].split("."))
    fleets.shift_clock("shop.trace", "old.trace", -(7 * 86400 + seconds) * 10**9 - nanos)
    old, few = Fleet(fleet.server, "old"), Fleet(fleet.server, "old_few")
    assert "loaded 0 chunks; 4 older than" in old.load("old.trace", "--retain", "5d", "--delete")
    old.load("old.trace", "--retain", "9d")
    few.load("old.trace", "--min-duration", "1s")
    assert old.server.sql("SELECT uniqExact(minute) FROM old.totals") == "2"
    windows(old, few)
    fleet.check("shop.trace", "report", only=["--since", "1h"])
    assert not fleet.ask("report", "--until", "1h") and not fleet.ask("slowest", "--since", "0")

    old.load("shop.trace", "--retain", "5d")
    old.check_all("shop.trace")


def windows(fleet, few):
    calls = sorted(fleet.ask("slowest", "-e", "Handle", "-n", 300), key=lambda call: call["time"])
    for index in (0, 77, 100, 150, 203):
        for time in (calls[index]["start"], f"+{calls[index]['time']}ns"):
            words = ["report", "-e", "Handle", "--since", time]
            (local,), (row,) = ask(*words, "old.trace"), fleet.ask(*words)
            assert row["calls"] == 204 - index
            # The local reader also sees the end of a call that was running then.
            ends = ("lower_bounds",)
            assert fleets.without(row, ends) == fleets.without(local, ends), (row, local)
            (row,) = fleet.ask("report", "-e", "Handle", "--until", time)
            assert row["total_ns"] == sum(call["duration_ns"] for call in calls[: index + 1])
    for first, last, widened in ((10, 20, 100), (90, 110, 204), (150, 150, 104)):
        words = ["-e", "Handle", "--since", calls[first]["start"], "--until", calls[last]["start"]]
        assert fleet.ask("report", *words)[0]["calls"] == last - first + 1
        assert len(fleet.ask("slowest", "-n", 99, *words)) == last - first + 1
        assert "a minute beyond" in ctl("report", *words, *few.words).stderr
        assert last - first < few.ask("report", *words)[0]["calls"] <= widened


def a_slow_call_names_its_chunks(fleet):
    for call in fleet.ask("slowest", "-e", "Handle", "-n", 3):
        assert call["chunks"] == [call["chunk"]]
        trees = [line["duration_ns"] for line in ask("tree", "-e", "Handle", call["chunk"])]
        assert call["duration_ns"] in trees
    spans = {call["args"]["level"]: call["chunks"] for call in fleet.ask("slowest", "-e", "Serve")}
    chunks = [
        str(next(c.rglob("metadata")).parent.resolve()) for c in fleets.chunks_of("shop.trace")
    ]
    assert spans == {0: chunks, 1: chunks, 2: chunks[2:3]}, spans


def only_slow_rows(fleet):
    few = Fleet(fleet.server, "few")
    few.load("shop.trace", "--min-duration", "1ms")
    assert 0 < few.count("calls") < fleet.count("calls") / 4
    assert few.count("calls", "function = 'Parse' AND duration < 1000000") == 0
    few.check("shop.trace", "report")
    few.check("shop.trace", "report", only=["--since", "1h"])
    ours, local = (ask("slowest", "-e", "Handle", *w) for w in (few.words, ["shop.trace"]))
    assert [(c["args"], c["callers"]) for c in ours] == [(c["args"], c["callers"]) for c in local]
    assert "may be missing" in ctl("slowest", "-e", "Parse", *few.words).stderr
    for words in (["--by", "n"], ["-f", "n > 1"], ["--tid", 1]):
        assert "--min-duration of up to 1" in refused("report", *words, *few.words)
    assert "loaded 0 chunks" in few.load("shop.trace", "--min-duration", "5ms")
    assert "loaded 4 chunks" in few.load("shop.trace")
    few.check_all("shop.trace")
    assert few.count("calls") == fleet.count("calls")


def events_and_losses(fleet):
    assert fleet.count("events", "name = 'shop:order' AND caller = 'Handle'") == 204
    assert fleet.count("events", "visitParamExtractString(fields, 'message') = 'refused 3'") == 2
    small = ["--overwrite", "--buffer-size", "256K", "-t", "procname", "-t", "vuid"]
    ctl("record", "-o", "lossy.trace", *small, "--", "./shop", input="flood 50000\nwork 20\n")
    lossy = Fleet(fleet.server, "lossy")
    lossy.load("lossy.trace")
    lost = ask("info", "lossy.trace")[0]["lost"]
    assert lost > 0 and fleet.server.sql("SELECT sum(lost) FROM lossy.losses") == str(lost)
    assert f"lost {lost} events" in ctl("report", *lossy.words).stderr
    lossy.check_all("lossy.trace")
    lossy.check("lossy.trace", "report", "-f", '$ctx.procname == "helper" && $ctx.vuid >= 0')


def many_batches(fleet):
    many = Fleet(fleet.server, "many")
    many.load("shop.trace")
    fleets.add_empty_batches(many)
    many.check_all("shop.trace")


def frozen_columns(fleet):
    query = "SELECT table, name, type FROM system.columns WHERE database = 'weft'"
    columns = fleet.server.sql(f"{query} FORMAT TabSeparatedRaw").splitlines()
    assert set((fleets.INPUTS / "columns-1.tsv").read_text().splitlines()) <= set(columns)


def documented_queries(fleet):
    page = (fleets.SCRIPT.parents[1] / "docs" / "fleet.md").read_text()
    queries = [q for sql in re.findall(r"```sql\n(.*?)```", page, re.S) for q in sql.split(";\n")]
    assert len([query for query in queries if query.strip()]) >= 4
    for query in filter(str.strip, queries):
        fleet.server.sql(query)


def refusals(fleet):
    for words, message in (
        (["report", "-f", "$ctx.cpu_id == 0"], "cannot test $ctx.cpu_id"),
        (["report", "-f", " || ".join(["n == 1"] * 100)], "operands and operators"),
        (["report", "shop.trace"], "both a trace and --clickhouse"),
        (["report", "--diff", "ab"], "--build NEW --diff OLD"),
        (["slowest", "--build", "x'"], "not the start of a build id"),
        (["slowest", "--since", "soon"], "is not a time"),
    ):
        assert message in refused(*words, *fleet.words), words
    assert "--clickhouse" in refused("report", "shop.trace", "--host", "a")
    assert "--clickhouse" in refused("slowest", "shop.trace", "--by", "host")
    assert "cannot name a database" in refused("report", *Fleet(fleet.server, "a`;b").words)
    assert "nothing has been loaded" in refused("report", *Fleet(fleet.server, "none").words)
    for option in ("--host", "-e"):
        done = ctl("report", option, "x') OR 1 = 1 --\\", *fleet.words)
        assert not done.stdout and "matches" in done.stderr


def main():
    folder = fleets.enter()
    fleets.record_chunks("shop.trace", fleets.build_shop(), SCRIPT)
    with Server("server") as server:
        fleet = Fleet(server, "weft")
        assert "loaded 4 chunks" in fleet.load("shop.trace")
        tests = [
            functions_and_threads,
            texts,
            filters,
            the_largest_filters,
            random_filters,
            arguments,
            many_values,
            times,
            a_slow_call_names_its_chunks,
            only_slow_rows,
            events_and_losses,
            many_batches,
            refusals,
            frozen_columns,
            documented_queries,
        ]
        fleets.run_all(tests, fleet)
    shutil.rmtree(folder)


main()
