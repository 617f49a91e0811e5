"""Each call counts once, and nothing is lost, whatever happens to the loader and its server."""

import itertools
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fleets
import sessions
from fleets import SKEW, Fleet, Proxy, Server, copy_chunks
from recording import Process, run, wait_until
from sessions import ctl, refused

SCRIPT = ["work 9", "enter", "work 9", "|", "enter", "work 9", "|", "leave", "|", "leave", "work 9"]
SECRET = "s3:cr'et é"
ERROR = (
    b"Code: 241, e.displayText() = DB::Exception: Memory limit exceeded, e.what() = DB::Exception\n"
)


def calls(fleet):
    return {row["function"]: row["calls"] for row in fleet.ask("report") if row["calls"]}


def all_calls():
    return {row["function"]: row["calls"] for row in fleets.ask("report", "all") if row["calls"]}


def loading_again(server, chunks):
    fleet = Fleet(server, "again")
    fleet.load("all")
    rows = fleet.count("call_rows")
    assert "loaded 0 chunks; 4 already loaded" in fleet.load("all")
    assert "loaded 0 chunks" in fleet.load(copy_chunks(chunks[1:3], "copy"))
    assert fleet.count("call_rows") == rows
    fleet.check_all("all")
    shutil.copytree(chunks[0], "flight/snapshot-20260301-140509-0")
    assert "is a snapshot from an older Weft" in Fleet(server, "flight").load("flight")


def record_snapshots():
    """Three that overlap, with calls that are open across them, under names that say nothing."""
    with sessions.Daemon():
        sessions.start_session("shots", "*", "--snapshot")
        with Process("./shop") as first:
            for number, lines in enumerate((["work 9", "enter"], ["work 9"], ["leave", "work 9"])):
                assert all(first.ask(line) == "done" for line in lines)
                run("./shop", input="work 2\n")
                # A call that is open at the very end is a little longer for a local reader.
                if number == 2:
                    first.finish()
                ctl("snapshot", "record")
                next(Path("shots").glob("snapshot-*")).rename(f"shots/{'cab'[number]}")
        ctl("destroy")
    return [Path("shots", name) for name in "cab"]


def snapshots(server, chunks):
    shots = record_snapshots()

    def copy(index, folder):
        shutil.copytree(shots[index], Path(folder, shots[index].name))
        return folder

    together = Fleet(server, "shots")
    assert "count twice" not in together.load("shots")
    together.check_all("shots", skew=SKEW)
    assert calls(together)["Handle"] == 66
    assert "loaded 0 chunks; 3 already loaded" in together.load("shots")

    in_turn, backwards = Fleet(server, "shots_in_turn"), Fleet(server, "shots_backwards")
    for index in range(3):
        assert "1 deleted" in in_turn.load(copy(index, "shot"), "--delete")
        backwards.load(copy(2 - index, "backwards"))
        backwards.check_all("backwards", skew=SKEW)
    in_turn.check_all("shots", skew=SKEW)

    # A later one that cannot be loaded again keeps its time, until it is at hand.
    late = Fleet(server, "shots_late")
    late.load(shots[2])
    message = late.load(copy(0, "late"), "--delete")
    assert "after a later snapshot" in message and "deleted" not in message, message
    assert calls(late) == calls(together)
    assert "loaded 3 chunks" in late.load("shots")
    late.check_all("shots", skew=SKEW)

    # What a cut has taken from one may be in the next alone.
    metadata = next(Path(copy(0, "cut")).rglob("metadata"))
    metadata.write_text("".join(metadata.read_text().splitlines(keepends=True)[:-1]))
    ctl("repair", "cut")
    message = Fleet(server, "shots_cut").load(copy(1, "cut"), "--delete", status=1)
    assert "was cut off" in message and "deleted" not in message, message

    racing = Fleet(server, "shots_racing")
    racing.load("shot")
    assert "count twice" in "".join(load_at_once(racing, shots[0], shots[2]))
    assert "count twice" not in racing.load("shots")
    racing.check_all("shots", skew=SKEW)


def a_snapshot_after_its_buffers_came_round(server, chunks):
    """One process keeps its old events, and the other loses some that the first snapshot has."""
    with sessions.Daemon():
        small = ["--subbuf-size=16K", "--num-subbuf=4"]
        sessions.start_session("round", "*", "--snapshot", channel=small)
        with Process("./shop") as idle, Process("./shop") as busy:
            assert idle.ask("flood 1") == "done"
            for line in ("flood 5", "flood 20000"):
                assert busy.ask(line) == "done"
                ctl("snapshot", "record")
        ctl("destroy")
    fleet = Fleet(server, "round")
    fleet.load("round")
    assert fleet.check("round", "report", "-e", "Parse")
    assert [row["across_gaps"] for row in fleet.ask("report", "-e", "Serve")] == [1]
    assert "events may be missing from 1 chunk" in ctl("report", *fleet.words).stderr


def snapshots_that_do_not_meet_or_reach_further_back(server, chunks):
    with sessions.Daemon():
        sessions.start_session("apart", "*", "--snapshot")
        with Process("./shop") as shop:
            for options in ([], ["--max-size", "30K"], []):
                assert shop.ask("flood 2000") == "done"
                ctl("snapshot", "record", *options)
        ctl("destroy")
    first, small, last = sorted(Path("apart").iterdir(), key=lambda path: path.name[-1])
    assert fleets.ask("info", small)[0]["lost"] > 0
    # What the first one holds is not counted as lost.
    (info,) = fleets.ask("info", "apart")
    assert info["events"] + info["lost"] <= fleets.ask("info", last)[0]["events"], info
    assert any(last.name in n and "reaches further back" in n for n in info["notices"]), info

    fleet = Fleet(server, "apart")
    message = fleet.load("apart", "--delete")
    assert "2 deleted" in message and "is kept" in message, message
    assert [any(path.rglob("metadata")) for path in (first, small, last)] == [False, False, True]
    assert fleet.count("loads", "lost > 0") == 0


def many_days(server, chunks):
    """A newer server refuses an insert that has over 100 partitions."""
    ctl("record", "-o", "today", "-e", "Parse", "--", "./shop", input="flood 1\n")
    for day in range(101):
        fleets.shift_clock("today", f"days/{day}", -day * 86400 * 10**9, earlier_start=day)
    days = []

    def count_days(request):
        if ".loads (" in request.text and request.text.startswith("/"):
            before = fleet.count("loads")
            answer = request.forward()
            days.append(fleet.count("loads") - before)
            return answer

    fleet = Fleet(server, "days")
    with Proxy(server, count_days) as proxy:
        fleet.load("days", via=proxy)
    assert sum(days) == 101 and max(days) <= 100, days


def chunk_by_chunk(server, chunks):
    """Each loader has only the server to tell it which calls are open."""
    fleet = Fleet(server, "steps")
    for chunk in chunks:
        assert "1 deleted" in fleet.load(copy_chunks([chunk], "inbox"), "--delete")
        assert not list(Path("inbox/archives").iterdir())
        fleet.check_all(copy_chunks([chunk], "so-far"))
    assert "loaded 0 chunks" in fleet.load("inbox")


def any_order(server, chunks):
    for number, order in enumerate(([3, 2, 1, 0], [0, 2, 3, 1], [1, 3, 0, 2])):
        kept, deleted = Fleet(server, f"kept{number}"), Fleet(server, f"deleted{number}")
        for index in order:
            kept.load(copy_chunks([chunks[index]], f"kept{number}"))
            deleted.load(copy_chunks([chunks[index]], "inbox"), "--delete")
        kept.check_all("all")
        # Calls across a chunk that came too late stay in two pieces, and count once.
        assert calls(deleted) == all_calls()
        deleted.load("all")
        deleted.check_all("all")


def lost_replies(server, chunks):
    """The first answer to each statement is spoiled, after the server has done the work."""
    seen, ways = set(), itertools.cycle([Proxy.DROP, (200, ERROR), (503, b"busy")])

    def spoil(request):
        if request.text in seen or not (request.text.startswith("/") or "count()" in request.text):
            return None
        seen.add(request.text)
        request.forward()
        return next(ways)

    fleet = Fleet(server, "replies")
    with Proxy(server, spoil) as proxy:
        assert "trying again" in fleet.load("all", via=proxy)
    assert fleet.count("call_rows") >= 2 * fleet.count("calls") and fleet.count("loads") == 8
    fleet.check_all("all")


def a_proxy_that_repeats_or_swallows(server, chunks):
    acts = iter([lambda request: request.forward() and None, lambda request: (200, b"")])

    def spoil(request):
        return next(acts, lambda _: None)(request) if ".call_rows (day," in request.text else None

    fleet = Fleet(server, "repeats")
    with Proxy(server, spoil) as proxy:
        assert fleet.load("all", via=proxy).count("sending them again") == 2
    fleet.check_all("all")
    fleet = Fleet(server, "swallowed")
    with Proxy(server, lambda r: (200, b"") if ".classes (day," in r.text else None) as proxy:
        message = fleet.load(copy_chunks(chunks, "unsafe"), "--delete", via=proxy, status=1)
    assert "does not hold exactly" in message and len(fleets.chunks_of("unsafe")) == 4


def killed_at_each_insert(server, chunks):
    fleet = Fleet(server, "killed")
    copy_chunks(chunks, "doomed")
    for table in ("call_rows", "total_rows", "event_rows", "classes", "loads"):

        def spoil(request):
            if request.text.startswith("/") and f".{table} (" in request.text:
                request.forward()
                loader.signal(signal.SIGKILL)
                return Proxy.DROP

        with Proxy(server, spoil) as proxy:
            words = ["tracectl", "load-fleet", "doomed", "--delete", *fleet.through(proxy)]
            with Process(*words) as loader:
                loader.finish(status=-signal.SIGKILL)
        assert len(fleets.chunks_of("doomed")) == 4
        assert calls(fleet) == (all_calls() if table == "loads" else {})
    # As if it had been killed while deleting.
    next(Path("doomed").rglob("channel0_0")).unlink()
    assert "loaded 0 chunks; 4 already loaded; 4 deleted" in fleet.load("doomed", "--delete")
    fleet.check_all("all")


def load_at_once(fleet, *folders):
    """None stores its loads until all have sent their rows. Returns what each says."""
    barrier = threading.Barrier(len(folders))

    def spoil(request):
        if request.text.startswith("/") and ".loads (" in request.text:
            barrier.wait(timeout=120)

    with Proxy(fleet.server, spoil) as proxy, ThreadPoolExecutor() as pool:
        return list(pool.map(lambda folder: fleet.load(folder, via=proxy), folders))


def two_at_once(server, chunks):
    fleet = Fleet(server, "two")
    for message in load_at_once(fleet, "all", copy_chunks(chunks, "twin")):
        assert "loaded 4 chunks" in message
    assert fleet.count("loads") == 8 and fleet.count("chunks") == 4
    fleet.check_all("all")


def a_damaged_chunk(server, chunks):
    fleet = Fleet(server, "damaged")
    copy_chunks(chunks, "hurt")
    folder = next(fleets.chunks_of("hurt")[1].rglob("metadata")).parent
    stream = max(folder.glob("channel0_*"), key=lambda file: file.stat().st_size)
    data = bytearray(stream.read_bytes())
    data[len(data) // 2] ^= 1
    stream.write_bytes(data)
    for _ in range(2):
        message = fleet.load("hurt", status=1)
        assert stream.name in message and "tracectl repair" in message and "1 damaged" in message
    fleet.check_all("hurt", status=1)
    assert "1 damaged chunk" in ctl("report", *fleet.words).stderr
    assert fleet.count("loads") == 4

    shutil.copytree("hurt", "repaired")
    ctl("repair", "repaired")
    fleet.load("repaired")
    fleet.check_all("repaired")
    fleet.load("all")
    fleet.check_all("all")
    fleet.load("hurt")
    fleet.check_all("all")

    kept = Fleet(server, "damaged_kept")
    next(fleets.chunks_of("hurt")[3].rglob("metadata")).write_text("")
    message = kept.load("hurt", "--delete", status=1)
    assert "cannot be loaded" in message and "2 deleted; 2 damaged" in message, message
    assert [chunk.name for chunk in fleets.chunks_of("hurt")] == [chunks[1].name, chunks[3].name]


def a_session_that_goes_on(server, chunks):
    fleet = Fleet(server, "growing")
    with sessions.Daemon(), Process("./shop") as program:
        assert program.ask("enter") == "done"
        fleets.start_session("growing", "-o", "growing")
        wait_until(lambda: sessions.process_count("growing") == 1)
        program.ask("work 5")
        assert "1 still being recorded" in fleet.load("growing", "--delete")
        for _ in range(2):
            ctl("stop")
            assert "deleted" not in fleet.load("growing", "--delete")
            fleet.check_all("growing")
            ctl("start")
            wait_until(lambda: sessions.process_count("growing") == 1)
            program.ask("work 5")
        ctl("rotate")
        program.finish()
        ctl("destroy")
    fleet.load("growing")
    fleet.check_all("growing")


def an_error_after_status_200(server, chunks):
    fleet = Fleet(server, "again")

    def spoil(request):
        if "sum(calls)" in request.text:
            # The server's own, after more rows than it buffers.
            request.body = b"SELECT number, throwIf(number = 2000000) FROM system.numbers"
            del request.headers["Content-Length"]
            status, body = request.forward()
            assert status == 200
            return status, body

    with Proxy(server, spoil) as proxy:
        done = ctl("report", *fleet.through(proxy), status=1)
    assert not done.stdout and "after it had begun to answer" in done.stderr, done.stderr
    with Proxy(server, lambda r: (200, ERROR) if r.text.startswith("/") else None) as proxy:
        message = Fleet(server, "late").load("all", "--retry-for", "0", via=proxy, status=1)
    assert "Memory limit exceeded" in message and not calls(Fleet(server, "late"))
    with Proxy(server, lambda _: (200, b"<html>Welcome</html>")) as proxy:
        assert "does not answer as ClickHouse" in fleet.load("all", via=proxy, status=1)


def a_day_too_large_to_drop(server, chunks):
    fleets.shift_clock("all", "last-week", -7 * 86400 * 10**9)
    fleet = Fleet(server, "large")
    fleet.load("last-week")
    message = fleet.load("all", "--retain", "1d", "--follow", status=1)
    assert "raise max_partition_size_to_drop" in message, message


def a_newer_schema(server, chunks):
    fleet = Fleet(server, "newer")
    fleet.load(copy_chunks(chunks[:1], "future"))
    server.sql("INSERT INTO newer.schema_version VALUES (2, '')")
    assert "newer schema, version 2" in fleet.load("future", "--delete", status=1)
    assert "newer schema, version 2" in refused("report", *fleet.words)
    assert fleets.chunks_of("future")
    server.sql("CREATE TABLE default.events (n UInt8) ENGINE = Memory")
    assert "default.events" in Fleet(server, "default").load("future", status=1)


def passwords_and_tls(server, chunks):
    words = ["--clickhouse", f"https://localhost:{server.https_port}", "--database", "secure"]
    assert "--tls-ca" in refused("load-fleet", "all", *words)
    words += ["--tls-ca", "cert.pem"]
    wrong = dict(os.environ, CLICKHOUSE_USER="loader", CLICKHOUSE_PASSWORD="hunter2")
    message = refused("load-fleet", "all", *words, env=wrong)
    assert "refused the user or the password" in message and "hunter2" not in message
    Path("credentials").write_text(f"\ufeffloader:{SECRET}\r\n")
    ctl("load-fleet", "all", *words, "--credentials", "credentials", env=wrong)
    right = dict(wrong, CLICKHOUSE_PASSWORD=SECRET)
    assert ctl("report", *words, env=right).stdout == ctl("report", "all").stdout
    viewer = dict(os.environ, CLICKHOUSE_USER="viewer")
    assert ctl("report", *words, env=viewer).stdout and ctl("slowest", *words, env=viewer).stdout
    warning = ctl("report", *words, env=dict(os.environ, CLICKHOUSE_USER="hasty")).stderr
    assert "may be missing" in warning and "read_overflow_mode = break" in warning, warning
    message = refused("load-fleet", "all", *Fleet(server, "readonly").words, env=viewer)
    assert "does not let this user" in message
    message = refused("report", "--clickhouse", server.url.replace("//", "//loader:hunter2@"))
    assert "--credentials" in message and "hunter2" not in message
    with Proxy(server, lambda _: (500, f"Code: 62. no {SECRET} here".encode())) as proxy:
        assert "no *** here" in refused("report", "--clickhouse", proxy.url, env=right)
    assert "hunter2" not in (server.folder / "server.log").read_text(errors="replace")


def a_server_that_is_down(server, chunks):
    fleet = Fleet(server, "down")
    server.kill()
    message = fleet.load(
        copy_chunks(chunks, "waiting"), "--delete", "--retry-for", "0.3s", status=1
    )
    assert "gave up" in message and server.url in message and len(fleets.chunks_of("waiting")) == 4
    assert "check that it runs" in refused("slowest", *fleet.words)
    with Process("tracectl", "load-fleet", "waiting", "--retry-for", "4m", *fleet.words) as loader:
        assert "trying again" in loader.popen.stderr.readline()
        server.start()
        loader.finish()
    fleet.check_all("all")


def configure(server):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    name = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    run("openssl", "req", "-x509", *key, *name, "-out", "cert.pem")
    (server.https_port,) = fleets.free_ports(1)
    server.configure(
        "config",
        f"""<https_port>{server.https_port}</https_port><openSSL><server>
        <certificateFile>../cert.pem</certificateFile><privateKeyFile>../key.pem</privateKeyFile>
        <verificationMode>none</verificationMode></server></openSSL>
        <max_partition_size_to_drop>1</max_partition_size_to_drop>""",
    )
    rest = "<networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
    server.configure(
        "users",
        f"""<profiles><viewer><readonly>1</readonly></viewer>
        <hasty><read_overflow_mode>break</read_overflow_mode></hasty></profiles><users>
        <hasty><password/><profile>hasty</profile>{rest}</hasty>
        <loader><password>{SECRET}</password><profile>default</profile>{rest}</loader>
        <viewer><password/><profile>viewer</profile>{rest}</viewer></users>""",
    )
    return server


def main():
    folder = fleets.enter()
    chunks = fleets.record_chunks("all", fleets.build_shop(), SCRIPT)
    tests = [
        loading_again,
        chunk_by_chunk,
        any_order,
        snapshots,
        a_snapshot_after_its_buffers_came_round,
        snapshots_that_do_not_meet_or_reach_further_back,
        many_days,
        lost_replies,
        a_proxy_that_repeats_or_swallows,
        killed_at_each_insert,
        two_at_once,
        a_damaged_chunk,
        a_session_that_goes_on,
        an_error_after_status_200,
        a_day_too_large_to_drop,
        a_newer_schema,
        passwords_and_tls,
        a_server_that_is_down,
    ]
    with configure(Server("server")) as server:
        fleets.run_all(tests, server, chunks)
    shutil.rmtree(folder)


main()
