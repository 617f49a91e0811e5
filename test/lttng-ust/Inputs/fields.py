"""Builds shop.c in several ways, each of which must give the events that LTTng gives."""

from pathlib import Path

from peer import Lttng, compare, open_folder, run

HERE = Path(__file__).parent
SOURCES = ["-I", HERE, HERE / "shop.c", HERE / "shop_provider.c", "-llttng-ust", "-ldl"]
STRICT = ["-Wall", "-Wextra", "-Werror", "-fverify-intermediate-code"]
BUILDS = [
    ["weft-cc", "-O2"],
    ["weft-cc", "-O0", "-g", "-std=gnu89"],
    ["weft-cc", "-O2", "-DWEFT_LTTNG_UST_OUT_OF_LINE"],
    ["weft-c++", "-O2", "-xc++", "-std=c++20"],
    ["weft-c++", "-O1", "-xc++", "-std=c++98", "-DWEFT_LTTNG_UST_OUT_OF_LINE", "-flto"],
]
FILTERS = ["hidden == 5", "hidden_real > 3.0", 'hidden_text == "caf*"', "hidden_some[1] == -2"]
FILTERS += ["early == 8", "late == 7"]

with open_folder() as work, Lttng(work).daemon() as lttng:
    theirs, ours = work / "theirs", work / "ours"
    run("cc", *SOURCES, "-o", theirs)
    for build in BUILDS:
        run(*build, "--lttng-ust", *STRICT, *SOURCES, "-o", ours)
        compare(lttng, work, " ".join(build), theirs, ours)
    for condition in FILTERS:
        compare(lttng, work, condition, theirs, ours, "--filter", condition)
