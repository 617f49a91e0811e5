"""Programs are killed or stopped in the act, or scribble, beside one that must not suffer."""

import os
import platform
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager

from ledger import Audit, Ledger
from recording import run
from tally import Tally
from tracers import ends_unharmed

BATCH = 100
# Small sub-buffers, so that many victims are caught between two.
BUFFERS = ["--subbuf-size", "8K", "--num-subbuf", "2048"]


@contextmanager
def session_with_bystander(tracer, tally):
    with tracer.daemon() as daemon:
        ledger = Ledger(".")
        run("rm", "-rf", "trace")
        tracer.start("trace", channel=BUFFERS)
        with tracer.steady_worker(ledger, 2000) as bystander:
            yield ledger
            tally.forbid("bystanders harmed", not ends_unharmed(bystander))
        tally.forbid("failures to destroy", not tracer.finish("trace"))
        tally.forbid("daemons dead", not daemon.is_alive())


def run_victims(tracer, tally, plans):
    """A stopped victim stays so until its session has ended."""
    for first in range(0, len(plans), BATCH):
        batch = plans[first:][:BATCH]
        with ExitStack() as victims, session_with_bystander(tracer, tally) as ledger:
            for writer, plan in enumerate(batch, 1):
                words = map(str, [tracer.victim, ledger.path, writer, *plan])
                victim = victims.enter_context(subprocess.Popen(list(words)))
                victims.callback(victim.kill)
                state = os.waitid(os.P_PID, victim.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
                fates = {os.CLD_KILLED: "killed", os.CLD_STOPPED: "stopped"}
                tally.count(fates.get(state.si_code, "not caught"))
        audit = Audit("trace", ledger)
        tally.count("events", audit.emitted)
        tally.require_sound(audit, batch)
        tally.forbid("bystander's events missing", audit.missing.pop(0, 0))
        missing = {str(batch[writer - 1]): count for writer, count in audit.missing.items()}
        tally.forbid("writers with events missing", len(audit.missing), missing)


def at_random(number):
    def scenario(tracer, tally, random, scale):
        moments = [random.randrange(1000, 150_000) for _ in range(scale(1000, peer=50))]
        run_victims(tracer, tally, [["timer", int(number), nanos] for nanos in moments])

    return scenario


def find_steps(tracer):
    """The offsets of all instructions that events reach in the tracer's library."""
    listing = run("objdump", "-d", "-j", ".text", "--no-show-raw-insn", tracer.runtime()).stdout
    offsets = "\n".join(str(int(one, 16)) for one in re.findall(r"^ +(\w+):\t", listing, re.M))
    # One of LTTng's own threads may meet a trap, with signals blocked.
    for _ in range(5):
        with session_with_bystander(tracer, Tally()) as ledger:
            words = [tracer.victim, ledger.path, 1, "survey", tracer.runtime(), 5000]
            survey = run(*words, input=offsets, status=None)
        if survey.returncode == 0:
            break
    return [int(line) for line in survey.stdout.split()]


def at_each_step(number):
    def scenario(tracer, tally, random, scale):
        if platform.machine() != "x86_64":
            return
        steps = find_steps(tracer)
        assert len(steps) > 100, steps
        tally.count("instructions in a write", len(steps))
        chosen = random.sample(steps, scale(len(steps), peer=50))
        trap = ["trap", int(number), tracer.runtime()]
        run_victims(tracer, tally, [[*trap, step, random.randrange(3, 400)] for step in chosen])

    return scenario


def scribbles(tracer, tally, random, scale):
    for _ in range(scale(20, peer=10)):
        seeds = [random.randrange(2**31) for _ in range(10)]
        with session_with_bystander(tracer, tally) as ledger:
            for seed in seeds:
                done = run(tracer.victim, ledger.path, 1, "scribble", seed, status=None)
                tally.count("scribblers" if done.returncode != 2 else "found nothing to harm")
        audit = Audit("trace", ledger, only=[0])
        tally.require_sound(audit, seeds)
        tally.forbid("bystander's events missing", audit.missing[0], seeds)


SCENARIOS = {
    "killed": at_random(signal.SIGKILL),
    "stopped": at_random(signal.SIGSTOP),
    "killed-at-each-step": at_each_step(signal.SIGKILL),
    "stopped-at-each-step": at_each_step(signal.SIGSTOP),
    "scribbles": scribbles,
}
