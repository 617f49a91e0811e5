"""Drives headless Chromium through its DevTools pipe, so that nothing listens on a port."""

import base64
import fcntl
import json
import os
import pathlib
import shutil
import subprocess
import tempfile


class Browser:
    def __init__(self, width=1440, height=900):
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        assert chromium, "chromium is not on PATH; run scripts/install-packages test"
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        their_in, our_out = os.pipe()
        our_in, their_out = os.pipe()

        def place_pipes():
            # Chromium reads descriptor 3 and writes 4.
            moved = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 10) for fd in (their_in, their_out)]
            os.dup2(moved[0], 3)
            os.dup2(moved[1], 4)

        flags = (
            "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run "
            "--disable-background-networking --disable-component-update --disable-sync "
            "--disable-dev-shm-usage"
        ).split()
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={self.profile.name}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        self.process = subprocess.Popen(
            [chromium, *flags], preexec_fn=place_pipes, close_fds=False, stderr=subprocess.DEVNULL
        )
        os.close(their_in)
        os.close(their_out)
        self.commands = os.fdopen(our_out, "wb", buffering=0)
        self.replies = os.fdopen(our_in, "rb", buffering=0)
        self.unread = b""
        self.events = []
        self.last_id = 0
        self.session = {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.commands.close()  # Chromium ends when its pipe does.
        self.process.wait()
        self.replies.close()
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.replies.read(1 << 20)
            assert chunk, "Chromium ended"
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def send(self, method, **params):
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.commands.write(json.dumps(command).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, expression):
        reply = self.send(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.evaluate("new Promise(f => requestAnimationFrame(() => requestAnimationFrame(f)))")

    def open(self, path, scheme="light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send("Emulation.setEmulatedMedia", features=features)
        self.events.clear()
        self.send("Page.navigate", url=pathlib.Path(path).resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.settle()

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def assert_no_errors(self):
        problems = self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")
        assert not problems, problems
        requests = self.seen("Network.requestWillBeSent")
        assert len(requests) == 1, "the page asked for something besides itself"

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map(e => e.innerText)")

    def text(self, selector):
        return self.texts(selector)[0]

    def box(self, selector):
        found = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"{found}.getBoundingClientRect().toJSON()")

    def pixels(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).toDataURL()")

    def mouse(self, kind, x, y, **params):
        self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, **params)
        self.settle()

    def drag(self, x, y, to_x):
        self.mouse("mousePressed", x, y, button="left", clickCount=1)
        self.mouse("mouseMoved", to_x, y, button="left")
        self.mouse("mouseReleased", to_x, y, button="left", clickCount=1)

    def click_at(self, x, y):
        self.drag(x, y, x)

    def click(self, selector):
        box = self.box(selector)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def press(self, *keys):
        for key in keys:
            text = {"text": key} if len(key) == 1 else {}
            self.send("Input.dispatchKeyEvent", type="keyDown", key=key, **text)
            self.send("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def screenshot(self, path):
        picture = self.send("Page.captureScreenshot")["data"]
        pathlib.Path(path).write_bytes(base64.b64decode(picture))
