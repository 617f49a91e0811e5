"""Runs a tool under caps on memory and CPU time, which a busy machine does not move."""

import os
import resource
import subprocess

MEGABYTES = 256
SECONDS = 5
IS_SANITIZED = "WEFT_SANITIZED" in os.environ


def set_caps(megabytes=MEGABYTES, seconds=SECONDS):
    """For `preexec_fn`. Sanitizers reserve terabytes and are slow, so they get time alone."""
    if IS_SANITIZED:
        seconds *= 20
    else:
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def run(command, megabytes=MEGABYTES, seconds=SECONDS, **options):
    return subprocess.run(
        [str(word) for word in command],
        preexec_fn=lambda: set_caps(megabytes, seconds),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        **options,
    )


def describe(result):
    return f"{' '.join(result.args)[:300]}: status {result.returncode}: {result.stderr[:600]}"


def accepted(command, **options):
    result = run(command, **options)
    assert result.returncode == 0, describe(result)
    return result


def refused(command, cause, **options):
    """The tool must exit with an error of its own, which names `cause` and is short."""
    result = run(command, **options)
    assert 0 < result.returncode < 126 and cause in result.stderr, describe(result)
    assert len(result.stderr) < 4096, describe(result)
    return result
