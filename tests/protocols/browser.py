"""stomp.js in Chromium, on a page that a loopback server of the tests' own serves."""

import contextlib
import functools
import http.server
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright

from tools import HERE, cached

PAGE = """<!doctype html><script src="node_modules/@stomp/stompjs/bundles/stomp.umd.js"></script><script>
let client;
const arrived = [];
let fail;
const confirmed = (act) => new Promise((done) => {
  const receipt = crypto.randomUUID();
  client.watchForReceipt(receipt, () => done(null));
  fail = done;
  act(receipt);
});
const connect = ({brokerURL, connectHeaders}) => new Promise((done) => {
  client = new StompJs.Client({brokerURL, connectHeaders, reconnectDelay: 0});
  client.onConnect = () => done(null);
  client.onStompError = (frame) => fail(frame.headers.message);
  client.onWebSocketClose = () => fail("The WebSocket was closed");
  fail = done;
  client.activate();
});
const subscribe = (destination) => confirmed((receipt) => client.subscribe(destination, (message) => {
  arrived.push({headers: message.headers, text: message.body, bytes: [...message.binaryBody]});
}, {receipt}));
const send = ({destination, body, headers}) => confirmed((receipt) => client.publish({
  destination,
  headers: {...headers, receipt},
  ...(Array.isArray(body) ? {binaryBody: Uint8Array.from(body)} : {body, skipContentLengthHeader: true}),
}));
</script>"""


def install(folder):
    shutil.copy(HERE / "package.json", folder)
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-fund"], cwd=folder, check=True)


class StompPage:
    def __init__(self, page, origin, folder):
        self.page, self.origin, self.folder = page, origin, folder

    def show(self, html):
        """Opens another page of the same origin."""
        with tempfile.NamedTemporaryFile("w", suffix=".html", dir=self.folder) as file:
            print(html, file=file, flush=True)
            self.page.goto(f"{self.origin}/{Path(file.name).name}")

    def call(self, function, argument):
        error = self.page.evaluate(f"(argument) => {function}(argument)", argument)
        assert error is None, error

    def connect(self, url, headers=None):
        """Returns the subprotocol."""
        self.page.goto(self.origin)
        self.call("connect", {"brokerURL": url, "connectHeaders": headers or {}})
        return self.page.evaluate("client.webSocket.protocol")

    def subscribe(self, destination):
        self.call("subscribe", destination)

    def send(self, destination, body, headers=None):
        body = list(body) if isinstance(body, bytes) else body
        self.call("send", {"destination": destination, "body": body, "headers": headers})

    def receive(self):
        """The body, as bytes if it came with a length, and the headers."""
        message = self.page.wait_for_function("arrived.shift()").json_value()
        headers = message["headers"]
        return bytes(message["bytes"]) if "content-length" in headers else message["text"], headers


@contextlib.contextmanager
def open_page():
    folder = cached("stompjs", HERE / "package.json", install)
    (folder / "index.html").write_text(PAGE)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"]) as browser:
            # Chromium cannot be given an authority to trust, short of changing the user's own store.
            page = browser.new_page(ignore_https_errors=True)
            yield StompPage(page, f"http://127.0.0.1:{server.server_port}", folder)
        server.shutdown()
