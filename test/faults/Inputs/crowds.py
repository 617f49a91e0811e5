"""Many threads, processes, libraries, signals and migrations, into buffers that overflow."""

from ledger import Audit, Ledger
from recording import run
from tracers import Weft

SMALL = ["--subbuf-size", "8K", "--num-subbuf", "8"]


def crowd(mode, count, peer):
    def scenario(tracer, tally, random, scale):
        number = scale(count, peer=peer)
        tally.count(mode, number)

        def work(ledger, *prefix):
            words = [tracer.worker, ledger.path, mode, number, tracer.library]
            done = run(*prefix, *words, status=None)
            tally.forbid("programs harmed", done.stdout != "unharmed\n", done)

        run("rm", "-rf", "trace", "recorded")
        with tracer.daemon():
            ledger = Ledger(".")
            tracer.start("trace", channel=SMALL)
            work(ledger)
            tally.forbid("failures to destroy", not tracer.finish("trace"))
        tally.require_exact(Audit("trace", ledger), "in a session")
        if isinstance(tracer, Weft):
            ledger = Ledger(".")
            small = ["--buffer-size", "128K", random.choice(["--discard", "--overwrite"])]
            work(ledger, "tracectl", "record", "-o", "recorded", *small, "--")
            tally.require_exact(Audit("recorded", ledger), small)

    return scenario


SCENARIOS = {
    "threads": crowd("threads", 1000, 1000),
    "processes": crowd("processes", 10_000, 1000),
    "libraries": crowd("libraries", 2000, 2000),
    "signals": crowd("signals", 10_000, 10_000),
    "cpus": crowd("cpus", 10_000, 10_000),
}
