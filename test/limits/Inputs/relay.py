"""A relay, a sender and a viewer meet input past their limits, under caps on memory and time."""

import contextlib
import os
import shutil
import socket
import struct
import sys
import threading
from pathlib import Path

import capped

sys.path.append(str(Path(__file__).resolve().parents[2] / "relay" / "Inputs"))
import relaying  # noqa: E402
from relaying import CONTROL, connect, frame, greeting, hello  # noqa: E402
from relaying import open_session, open_trace, read_frame, read_to_end  # noqa: E402
from relaying import step, text, viewer_request  # noqa: E402

MAX_MESSAGE = 2 << 20


def header(size, kind):
    return struct.pack("<IBBH", size, kind, 0, 0)


def new_session(relay, **names):
    return open_session(relay, key=os.urandom(16).hex(), **names)


def stored_steps(control, count):
    """Each number of steps that the relay acknowledges, up to `count`."""
    seen = [0]
    with control.makefile("rb", buffering=0) as stream:
        while seen[-1] < count:
            kind, status = read_frame(stream)
            assert kind == 6, status
            seen.append(struct.unpack_from("<Q", status)[0])
    return seen


def check_steps(relay, allowed, past, cause):
    """The steps in `allowed` are stored, and then `past` ends the connection."""
    control, data = new_session(relay)
    with data:
        data.sendall(b"".join(allowed))
        stored_steps(control, len(allowed))
        data.sendall(past)
        answer = read_to_end(control)
    assert cause.encode() in answer, answer


def advance(size):
    """The start of a step of that size. Zeros that follow it are ignored."""
    return header(size, 17)


def compressed(start, size, stated=None):
    """`start` and then zeros, as a zstd frame of one raw block and of runs."""
    blocks = [(len(start) << 3, start)]
    for done in range(len(start), size, 128 << 10):
        blocks.append((min(128 << 10, size - done) << 3 | 2, b"\0"))
    blocks[-1] = (blocks[-1][0] | 1, blocks[-1][1])
    content = struct.pack("<IBQ", 0xFD2FB528, 0xE0, stated or size)
    content += b"".join(word.to_bytes(3, "little") + rest for word, rest in blocks)
    return frame(7, struct.pack("<I", len(content)) + content)


def messages(relay):
    largest = advance(MAX_MESSAGE) + bytes(MAX_MESSAGE)
    cause = "over the limit of 2.0 MiB (--max-message-size)"
    for size in (MAX_MESSAGE + 1, 2**32 - 1):
        check_steps(relay, [open_trace(), largest], header(size, 17), cause)
    largest = compressed(advance(MAX_MESSAGE - 8), MAX_MESSAGE)
    for size in (MAX_MESSAGE + 1, 2**60):
        check_steps(relay, [open_trace(), largest], compressed(b"", 100, size), cause)
    check_steps(relay, [], compressed(b"", 64 << 20, stated=100), "compressed message is damaged")


def compressed_steps_wait_their_turns(relay):
    """A few kilobytes, which one read brings, hold 200 MiB."""
    control, data = new_session(relay)
    with control, data:
        data.sendall(open_trace() + 100 * compressed(advance(MAX_MESSAGE - 8), MAX_MESSAGE))
        seen = stored_steps(control, 101)
    assert max(after - before for before, after in zip(seen, seen[1:])) <= 2, seen


def handshakes(relay):
    for message, cause in (
        (header((16 << 10) + 1, 2), "over the limit of 16.0 KiB"),
        (header(2**32 - 1, 2), "over the limit of 16.0 KiB"),
        (hello(name=201 * "n"), "at most 200 bytes"),
        (hello(host=15000 * "h"), "at most 200 bytes"),
        (hello(path=12 * "a/" + "a"), "at most 12 folders"),
    ):
        peer = connect(relay, "control")
        peer.sendall(greeting(CONTROL) + message)
        assert cause.encode() in read_to_end(peer), cause
    for peer in new_session(relay, name=200 * "n", path=11 * "a/" + "a"):
        peer.close()
    peer = connect(relay, "metrics")
    peer.sendall(9000 * b"x")
    assert read_to_end(peer).startswith(b"HTTP/1.1 431")


def declarations(relay):
    def process(index):
        return step(11, text('{"note":"process","index":%d,"pid":7}' % index))

    def rotate(number):
        return frame(19, struct.pack("<QQ", number, 1000 + number))

    check_steps(relay, [open_trace(n) for n in range(16)], open_trace(16), "at most 16 traces")
    # One that is known can be declared again, as it is when it ends.
    processes = [open_trace(), *map(process, range(65536)), process(0), frame(21, bytes(8))]
    check_steps(relay, processes, process(65536), "at most 65536 processes")
    for number in (1 << 20, 2**32 - 1):
        note = text('{"note":"class","id":%d,"provider":"a","subject":"b"}' % number)
        check_steps(relay, [open_trace()], step(10, note), "at most 1048576 event classes")
    channel = step(9, struct.pack("<I", 1024) + text("c") + bytes(16))
    check_steps(relay, [open_trace()], channel, "--max-sender-streams")
    rotations = [open_trace(), *map(rotate, range(64))]
    check_steps(relay, rotations, rotate(64), "at most 64 rotations in progress")
    check_steps(relay, [open_trace()], step(10, text(1_000_000 * "[")), "malformed")


def viewers(relay):
    with contextlib.ExitStack() as stack:
        for _ in range(17):
            for peer in new_session(relay, host=relaying.HOST, name="same", live=1000):
                stack.enter_context(peer)
        capped.refused(["tracectl", "print", relay.live_url("same")], "can follow 16 at once")
        for number in range(33):
            viewer = stack.enter_context(connect(relay, "live"))
            with contextlib.suppress(ConnectionError):
                viewer.sendall(viewer_request(1, struct.pack(">QIII", 0, 2, 4, 1)))
                assert bool(viewer.recv(20)) == (number < 32)
        relay.await_log("too many viewers")


def refusals_in_the_log(relay):
    for _ in range(300):
        peer = connect(relay, "control")
        peer.sendall(b"hello?\n")
        read_to_end(peer)
    lines = [line for line in relay.log_file.read_text().splitlines() if "not speak" in line]
    seconds = [line.split()[0] for line in lines]
    assert lines and max(map(seconds.count, seconds)) <= 2 * 5, lines


def answers_to_a_viewer(_):
    """A relay of the test's own says that it has more sessions than there can be."""

    def serve():
        with listener, listener.accept()[0] as peer:
            connected = b"WEFTVIEX" + struct.pack(">III", 2, 4, 1)
            peer.sendall(connected + struct.pack(">II", 1, count))
            read_to_end(peer)

    for count in ((64 << 20) // 339 + 1, 2**32 - 1):
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=serve, daemon=True).start()
        url = f"net://127.0.0.1:{listener.getsockname()[1]}/host/h/s"
        capped.refused(["tracectl", "print", url], "over the limit of 64.0 MiB")


def options_of_a_sender(relay):
    token = relay.output / "token"
    record = ["tracectl", "record", "-o", relay.url]
    for size, cause in ((4097, "over 4096 bytes"), (2 << 20, "1.0 MiB")):
        token.write_text(size * "t")
        capped.refused([*record, "--token-file", token, "true"], cause)
    token.write_text(4096 * "t")
    capped.accepted([*record, "--token-file", token, "true"])
    capped.refused([*record, "--resend-budget", "1025G", "true"], "from 1M to 1024G")


def main():
    work = Path(sys.argv[1])
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    with relaying.Relay(work, "--timeout", "10m", preexec_fn=capped.set_caps) as relay:
        for test in (
            messages,
            compressed_steps_wait_their_turns,
            handshakes,
            declarations,
            viewers,
            refusals_in_the_log,
            answers_to_a_viewer,
            options_of_a_sender,
        ):
            print(test.__name__, flush=True)
            test(relay)
    shutil.rmtree(work)


main()
