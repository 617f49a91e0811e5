"""A full disk is reported at both ends, and storing goes on once there is room."""

import contextlib

from puppetry import launch
from recording import run, wait_until
from relaying import Relay, check_ticks, record, start


def fills_and_empties(work, puppet):
    (work / "traces").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=2m", "none", work / "traces")
    (work / "traces/ballast").write_bytes(bytes(1 << 20))
    with Relay(work) as relay:
        with launch(puppet, relay.url) as recorder:
            recorder.ask("tick 100000")
            relay.await_log("No space left on device")
            assert "No space left on device" in recorder.popen.stderr.readline()
            with contextlib.suppress(OSError):
                (work / "traces/rest").write_bytes(bytes(1 << 20))
            assert "is full" in record(puppet, relay.url, 1, status=1)
            (work / "traces/ballast").unlink()
            wait_until(lambda: relay.metric("weft_relay_sessions_in_trouble") == 0)
            recorder.ask("tick 100")
            summary = recorder.finish()
        assert 0 < check_ticks(relay.output, 100_100, summary) < 100_000
        last = run("tracectl", "print", relay.output).stdout.splitlines()[-1]
        assert last.endswith("n=100099"), last
    run("umount", work / "traces")


start([fills_and_empties])
