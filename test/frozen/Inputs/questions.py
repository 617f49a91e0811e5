"""What is asked of a sample when it is made, and in every later release."""

from recording import Trace
from sessions import Daemon, ask, ctl


def ask_files(folder):
    answers = {}
    ctl("stm", "convert", folder / "capture.stm", "-o", "converted")
    for name, trace in [(one, folder / one) for one in ("recording", "session")] + [
        ("stm", "converted")
    ]:
        answers[f"print {name}"] = Trace(trace).events  # babeltrace2 agrees.
        answers[f"tree {name}"] = ask("tree", trace)
    answers["report"] = ask("report", folder / "recording")
    answers["slowest"] = ask("slowest", folder / "recording", "-n", 2)
    with Daemon():
        ctl("load", "-i", folder / "shop.lttng", "--override-url", "loaded")
        (session,) = ask("list", "shop")
        answers["saved"] = {key: session[key] for key in ("channels", "rotation_period_ns")}
    return answers


def ask_fleet(server):
    fleet = ["--clickhouse", server.url]
    return {
        "fleet report": ask("report", *fleet),
        "fleet slowest": ask("slowest", *fleet, "-n", 2),
        "fleet calls": server.sql("SELECT function, args, result FROM weft.calls ORDER BY start"),
    }
