"""One run, recorded by both tracers. babeltrace2 must put the two traces' events in their order."""

import re
import sys

from peer import Lttng, open_folder, run

source, runtime = sys.argv[1:]
with open_folder() as work, Lttng(work).daemon() as lttng:
    run("weft-cc", "-O2", source, runtime, "-llttng-ust", "-o", work / "both")
    with lttng.session(work / "lttng"):
        record = ["tracectl", "record", "-o", work / "weft", "-e", "turns:*"]
        run(*record, "--", *lttng.prefix, work / "both", cwd=work)
    merged = run("babeltrace2", work / "lttng", work / "weft")
    turns = re.findall(r'(turns:weft|lttng_ust_tracef:event): .*(?:turn = |msg = ")(\d+)', merged)
    expected = [("lttng_ust_tracef:event" if n % 2 else "turns:weft", str(n)) for n in range(2000)]
    wrong = [(want, got) for want, got in zip(expected, turns) if want != got]
    assert turns == expected, (len(turns), len(wrong), wrong[:5])
