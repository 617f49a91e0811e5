"""Each mistake gets a clear error at both ends, while another sender carries on."""

import contextlib
import random
import re
import shutil
import signal
import socket
import ssl
import struct
import threading

from puppetry import launch
from recording import Trace, run, wait_until
from relaying import CONTROL, DATA, HOST, Relay, check_ticks, connect, frame, greeting, hello
from relaying import open_session, read_frame, read_to_end, record, start, text


@contextlib.contextmanager
def bystander(relay, puppet, *options):
    with launch(puppet, f"{relay.url}/bystander", *options) as recorder:
        recorder.ask("tick 100")
        relay.await_events(100)
        yield
        recorder.ask("tick 100")
        summary = recorder.finish()
    assert check_ticks(relay.folder("bystander"), 200, summary) == 0
    assert "bystander: resumed" not in relay.log_file.read_text()


def refused(relay, puppet, options, here, there):
    errors = record(puppet, relay.url, 1, *options, status=1)
    assert re.search(here, errors), errors
    relay.await_log("refused .*" + there)


def certify(work, name, authority=None):
    """Makes NAME.pem and NAME.key."""
    words = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    words += ["-nodes", "-subj", f"/CN={name}", "-out", f"{name}.pem", "-keyout", f"{name}.key"]
    if authority:
        words += ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key"]
        words += ["-addext", "subjectAltName=IP:127.0.0.1,DNS:relay.test"]
    run(*words, cwd=work)
    return ["--tls-cert", work / f"{name}.pem", "--tls-key", work / f"{name}.key"]


def tls_and_tokens(work, puppet):
    certify(work, "ca")
    certify(work, "other")
    (work / "tokens").write_bytes(b"\xef\xbb\xbf# Old and new\r\n\r\nsesame \r\nsimsim\r\n")
    for name in ("sesame", "barley"):
        (work / name).write_text(name + "\n")
    ca, token = ["--tls-ca", work / "ca.pem"], ["--token-file", work / "sesame"]
    with Relay(work, *certify(work, "relay", "ca"), "--token-file", work / "tokens") as relay:
        with bystander(relay, puppet, *ca, *token, "--tls-name", "relay.test."):
            wrong = [*ca, "--token-file", work / "barley"]
            refused(relay, puppet, wrong, "the token is wrong", "the token is wrong")
            refused(relay, puppet, ca, "needs a token", "needs a token")
            refused(relay, puppet, token, "needs TLS", "needs TLS")
            other = ["--tls-ca", work / "other.pem", *token]
            refused(relay, puppet, other, "certificate is refused", "not accept our cert.*unknown")
            misnamed = [*ca, *token, "--tls-name", "elsewhere.test"]
            refused(relay, puppet, misnamed, "hostname mismatch", "not accept our cert.*bad")
            for name in (".", ".test"):
                errors = record(puppet, relay.url, 1, *ca, *token, "--tls-name", name, status=1)
                assert "cannot be checked for the name" in errors, errors

            context = ssl.create_default_context(cafile=work / "ca.pem")
            peer = context.wrap_socket(connect(relay, "data"), server_hostname="relay.test")
            assert peer.version() == "TLSv1.3"
            peer.sendall(greeting(DATA) + frame(4, text("barley") + text("ticket")))
            assert b"the token is wrong" in read_to_end(peer)
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            with contextlib.suppress(ssl.SSLError), connect(relay, "control") as old:
                context.wrap_socket(old, server_hostname="relay.test")
                raise AssertionError("TLS 1.2 was accepted")
            relay.await_log("does not offer TLS 1.3")

            shutil.copy(work / "barley", work / "tokens")
            relay.popen.send_signal(signal.SIGHUP)
            relay.await_log("tokens again")
            summary = record(puppet, relay.url, 50_000, *wrong)
            assert check_ticks(relay.folder("puppet"), 50_000, summary) == 0
        assert relay.metric('weft_relay_refusals_total{reason="token"}') == 3
        piped = f"--tls-ca {work}/ca.pem --token-file <(echo barley)"
        run("bash", "-c", f"tracectl record -o {relay.url} {piped} {puppet}", input="tick 1\n")
        errors = run("bash", "-c", f"tracectl create -U {relay.url} {piped}", status=1).stderr
        assert "is not a regular file" in errors, errors
    for option in ("--token-file", "--tls-ca"):
        assert "cannot be empty" in run("weft-relayd", option, "", "-C", "x:y", status=1).stderr


def keys_are_changed(work, puppet):
    """Each answer to a ping is a record, and one key serves 65,536."""
    certify(work, "ca")
    context = ssl.create_default_context(cafile=work / "ca.pem")
    seen = set()
    context._msg_callback = lambda _, direction, version, content, kind, data: seen.add(
        (direction, int(content), int(kind))
    )
    with Relay(work, *certify(work, "relay", "ca")) as relay:
        control, data = open_session(
            relay, lambda peer: context.wrap_socket(peer, server_hostname="relay.test")
        )
        with control, data, control.makefile("rb") as stream:
            for _ in range(660):
                control.sendall(100 * frame(5, bytes(9)))
                assert all(read_frame(stream)[0] == 6 for _ in range(100))
    assert ("read", 22, 24) in seen  # A handshake message, KeyUpdate.


def client_certificates(work, puppet):
    certify(work, "ca")
    certify(work, "other")
    ca = ["--tls-ca", work / "ca.pem"]
    with Relay(work, *certify(work, "relay", "ca"), *ca) as relay:
        with bystander(relay, puppet, *ca, *certify(work, "target", "ca")):
            refused(relay, puppet, ca, "needs a client certificate", "no client certificate")
            stranger = [*ca, *certify(work, "stranger", "other")]
            refused(relay, puppet, stranger, "not accept our certificate", "certificate is refused")
    mixed = ["--tls-cert", work / "relay.pem", "--tls-key", work / "other.key"]
    assert "as the key of" in run("weft-relayd", "-o", work / "x", *mixed, status=1).stderr
    with Relay(work) as relay:
        refused(relay, puppet, ca, "does not use TLS", "has no certificate")


def bad_bytes(work, puppet):
    def answer(port, data, words):
        peer = connect(relay, port)
        peer.sendall(data)
        assert re.search(words.encode(), read_to_end(peer)), words
        relay.await_log(words)

    with Relay(work) as relay, bystander(relay, puppet):
        junk = b"x" + random.Random(1).randbytes(20_000)
        answer("control", junk, "does not speak Weft's relay protocol")
        answer("data", b"hi\n", "does not speak Weft's relay protocol")
        answer("data", greeting(DATA, 2), "speaks version 2 .* not version 1")
        answer("data", greeting(CONTROL), "ports are mixed up")
        answer("control", greeting(CONTROL) + frame(2, b"abc"), "type 2 is malformed")
        answer("data", greeting(DATA) + frame(19, bytes(16)), "out of turn")
        answer("data", greeting(DATA) + frame(4, text("") + text("x")), "no control connection")
        for names in (
            {"host": ".."},
            {"name": "../../s"},
            {"name": "\x9b2J"},
            {"path": "a/../../../b"},
        ):
            answer("control", greeting(CONTROL) + hello(**names), "cannot be the name")
        note = text('{"note":"trace","version":1}')
        for step, words in (
            (struct.pack("<IBBH", 1 << 30, 15, 0, 0), "message of 1.0 GiB is over the limit"),
            (frame(8, bytes(4) + text("../../../out") + note), "name of a folder"),
            (frame(17, bytes(12)), "trace that is not open"),
            (frame(7, text("no zstd")), "compressed message"),
        ):
            control, data = open_session(relay)
            data.sendall(step)
            assert words.encode() in read_to_end(control) and words.encode() in read_to_end(data)
            relay.await_log(words)
        live = f"net://127.0.0.1:{relay.ports['live']}"
        assert "this is the live port" in record(puppet, live, 1, status=1)
        with connect(relay, "live") as viewer:
            viewer.sendall(junk)
            relay.await_log("does not speak LTTng's live protocol")
    assert {path.name for path in work.iterdir()} == {"traces", "relay.log"}
    assert {path.name for path in relay.output.iterdir()} == {".state", "h", HOST}


def not_this_relay(work, puppet):
    def serve(listener, reply):
        with contextlib.suppress(OSError), listener, listener.accept()[0] as peer:
            peer.sendall(reply)
            read_to_end(peer)

    for reply, words in (
        (greeting(CONTROL, 9), "speaks version 9"),
        (b"HTTP/1.1 400 Bad Request\r\n", "does not speak Weft's"),
        (greeting(CONTROL) + struct.pack("<IBBH", 1 << 30, 0, 0, 0), "over the limit"),
        (b"", "no answer in time"),
    ):
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"net://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=serve, args=(listener, reply), daemon=True).start()
        patience = "20s" if reply else "200ms"
        assert words in record(puppet, url, 1, "--relay-timeout", patience, status=1)


def limits(work, puppet):
    for option in ("--max-connections", "--max-sender-connections"):
        shutil.rmtree(work / "traces", ignore_errors=True)
        with Relay(work, option, "2") as relay, bystander(relay, puppet):
            refused(relay, puppet, [], option, option)

    with Relay(work, "--max-sender-streams", "1") as relay:
        with launch(puppet, f"{relay.url}/streams") as recorder:
            # The child's packet lies within its parent's, unless a pass ends between them.
            while "--max-sender-streams" not in relay.log_file.read_text():
                recorder.send("tick 5\nfork 5\ntick 5")
                [recorder.popen.stdout.readline() for _ in range(3)]
            errors = recorder.finish(status=1)
        assert "--max-sender-streams" in errors and Trace(relay.folder("streams"), errors)

    shutil.rmtree(work / "traces")
    with Relay(work, "--max-sender-disk", "500K") as relay:
        errors = record(puppet, relay.url, 100_000, status=1)
        assert "has used up its 500.0 KiB of disk" in errors, errors
        assert check_ticks(relay.folder("puppet"), 100_000, errors) > 50_000
        refused(relay, puppet, [], "--max-sender-disk", "--max-sender-disk")
        for peer in open_session(relay, host="another"):
            peer.close()

    with Relay(work, "--timeout", "500ms") as relay:
        assert b"has not gone on for 500" in read_to_end(connect(relay, "control"))


def idle_connections_keep_nobody_out(work, puppet):
    def is_let_in():
        return run("tracectl", "record", "-o", relay.url, "true", status=None).returncode == 0

    for option in ("--max-connections", "--max-sender-connections"):
        shutil.rmtree(work / "traces", ignore_errors=True)
        with Relay(work, option, "6", "--timeout", "1h") as relay, bystander(relay, puppet):
            with contextlib.ExitStack() as stack:
                for _ in range(50):
                    stack.enter_context(connect(relay, "control"))
                wait_until(is_let_in)
                relay.await_log("another needs its place")


start(
    [
        tls_and_tokens,
        keys_are_changed,
        client_certificates,
        bad_bytes,
        not_this_relay,
        limits,
        idle_connections_keep_nobody_out,
    ]
)
