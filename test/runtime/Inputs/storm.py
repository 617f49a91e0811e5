import os
import sys

from recording import record

program = sys.argv[1]
events = ["-e", "storm:*", "-e", "step:entry", "-e", "plain:entry"]

for rseq in "10":
    environment = {**os.environ, "GLIBC_TUNABLES": f"glibc.pthread.rseq={rseq}"}
    for policy in ("--block", "--discard", "--overwrite"):
        options = [*events, policy, "--buffer-size", "128K", "--block-timeout", "60s"]
        done, trace = record(program + ".trace", *options, program, env=environment)
        print(rseq, policy, len(trace.events), trace.lost)
        assert len(trace.events) + trace.lost == int(done.stdout)
        assert policy != "--block" or trace.lost == 0
        assert policy != "--overwrite" or trace.lost > 0

        last = {}
        for event in trace.events:
            fields = event["fields"]
            n = fields["n"]
            assert fields["check"] == ~n, event
            assert "text" not in fields or fields["text"] == "-" * (n % 19) + str(n), event
            key = event["tid"], event["name"] == "storm:signal"
            assert n > last.get(key, -1), event
            last[key] = n
