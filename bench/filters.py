"""The cost of an event that a filter rejects, beside LTTng-UST's, and that of contexts."""

from functools import partial

from events import build, nanoseconds
from harness import TRACECTL, Bench, Words, folder_size, run
from lttng import Lttng

# What is measured, the event, and a filter that is never true.
REJECTED = [
    ("one comparison", "numbers", "i < 0"),
    ("three comparisons", "numbers", "i < 0 || (count > 5 && i & 0x40000000 != 0)"),
    ("a string's start", "text", 'text == "report:*"'),
    ("a thread's id", "numbers", "$ctx.vtid == 1"),
]
# These run the bytecode.
INTERPRETED = [
    ("two fields compared", "numbers", "i > count"),
    ("a string's end", "text", 'text == "*:emea"'),
    ("a thread's name", "numbers", '$ctx.procname == "worker"'),
]
STACKS = 200_000


def measure(bench: Bench) -> None:
    weft, peer = build(bench)
    lttng = Lttng(bench.work / "lttng")
    trace = bench.work / "filters.trace"
    record: Words = [TRACECTL, "record", "-o", trace]
    ring: Words = [*record, "--overwrite", "--buffer-size", "4M"]

    for case in REJECTED + INTERPRETED:
        what, event, text = case
        ours: Words = [*ring, "-e", f"bench:{event}", "-f", text, weft, event, 10_000_000]
        commands = {"ours": ours, "theirs": lttng.command([peer, event, 3_000_000])}
        if case == REJECTED[0]:
            commands["call"] = [
                *ring,
                "-e",
                "step",
                "-f",
                "small < 0",
                weft,
                "function",
                10_000_000,
            ]
        with lttng.flight_recorder(f"bench:{event}", "--filter", text):
            ns = bench.interleave(
                {name: partial(nanoseconds, words) for name, words in commands.items()}
            )
        bench.show(
            f"rejected by {what}: Weft, LTTng-UST", f"{ns['ours']:.1f}, {ns['theirs']:.1f} ns"
        )
        if case in REJECTED:
            bench.require_share("  of LTTng-UST", ns["ours"], ns["theirs"], 3)
        else:
            bench.show("  interpreted, so times LTTng-UST", f"{ns['ours'] / ns['theirs']:.2f}")
        if "call" in ns:
            bench.show("  a rejected call's entry and return together", f"{ns['call']:.1f} ns")

    numbers: Words = ["-e", "bench:numbers", weft, "numbers"]
    taken: dict[str, Words] = {
        "with no filter": [*ring, *numbers, 5_000_000],
        "by a filter": [*ring, "-f", "i >= 0", *numbers, 5_000_000],
        "with procname, vuid and net_ns": [
            *ring,
            "-t",
            "procname,vuid,net_ns",
            *numbers,
            5_000_000,
        ],
        "with callstack-user": [*ring, "-t", "callstack-user", *numbers, 1_000_000],
        "with callstack-user, unwound and stored": [
            *record,
            "-t",
            "callstack-user",
            *numbers,
            STACKS,
        ],
    }
    ns = bench.interleave({name: partial(nanoseconds, words) for name, words in taken.items()})
    for name in taken:
        bench.show(f"taken {name}", f"{ns[name]:.1f} ns")
    run(taken["with callstack-user, unwound and stored"])
    bench.show("  on disk, for each event", f"{folder_size(trace) / (1.1 * STACKS):.0f} B")
