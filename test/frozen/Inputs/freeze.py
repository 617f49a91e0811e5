"""freeze.py FOLDER: stores a sample of each format, and what the tools on the PATH read in it.

Run it as root, with test/Inputs and test/fleet/Inputs on the PYTHONPATH, whenever a format gains a
version. A folder is never changed afterwards.
"""

import json
import os
import shutil
import sys
from pathlib import Path

from fleets import Server, post
from questions import ask_files, ask_fleet
from recording import run
from sessions import Daemon, ctl

here, output = Path(__file__).parent.absolute(), Path(sys.argv[1]).absolute()
if os.getpid() != 1:
    unshare = ["unshare", "--pid", "--uts", "--fork", "--mount-proc"]
    os.execvp("unshare", [*unshare, sys.executable, *sys.argv])
# So that nothing of this machine is in the samples.
run("hostname", "sample")
run("mount", "-t", "tmpfs", "none", "/mnt")
os.chdir("/mnt")
os.environ["WEFT_HOME"] = "/mnt/home"

shutil.copy(here / "sample.cpp", ".")
run("weft-c++", "-std=c++20", "-O2", "-c", "sample.cpp")
run("weft-c++", "sample.o", "-o", "sample")
ctl("record", "-o", "recording", "-t", "procname,vuid", "./sample")
ctl("stm", "drain", "--model", "-o", "capture.stm", "--", "./sample")
with Daemon():
    ctl("create", "shop", "-o", "session")
    ctl("enable-channel", "-u", "small", "--subbuf-size=16K", "--num-subbuf=4", "--deref=all")
    ctl("enable-event", "-u", "Handle,Price", "-f", "id != 9")
    ctl("enable-event", "-u", "net:*", "-x", "net:rx", "--loglevel", "DEBUG")
    ctl("add-context", "-u", "-t", "ip")
    ctl("enable-rotation", "--timer", "1h")
    ctl("save", "-o", ".")
    ctl("start")
    run("./sample")
    ctl("rotate")
    run("./sample")
    ctl("destroy")

output.mkdir()
with Server("clickhouse") as server:
    ctl("load-fleet", "recording", "--clickhouse", server.url)
    statements = []
    listed = "SELECT name, engine FROM system.tables WHERE database = 'weft' ORDER BY engine, name"
    for name, engine in map(str.split, server.sql(listed).splitlines()):
        statements.append(server.sql(f"SHOW CREATE TABLE weft.{name} FORMAT TSVRaw"))
        if engine != "View" and (
            rows := post(server.port, "/", f"SELECT * FROM weft.{name} FORMAT Native")[1]
        ):
            (output / f"{name}.native").write_bytes(rows)
    (output / "tables.sql").write_text("".join(f"{statement};\n" for statement in statements))
    answers = ask_fleet(server)
answers.update(ask_files(Path()))
(output / "answers.json").write_text(json.dumps(answers, indent=0) + "\n")
for name in ["sample.cpp", "sample.o", "capture.stm", "shop.lttng", "recording", "session"]:
    run("cp", "-r", "--no-preserve=mode", name, output)
