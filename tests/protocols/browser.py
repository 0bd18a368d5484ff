"""stomp.js in Chromium, on a page that a loopback server of the tests' own serves."""

import contextlib
import functools
import http.server
import shutil
import subprocess
import threading

from playwright.sync_api import sync_playwright

from tools import HERE, cached

PAGE = """<!doctype html><script src="node_modules/@stomp/stompjs/bundles/stomp.umd.js"></script><script>
let client;
const arrived = [];
const confirmed = (act) => new Promise((done) => {
  const receipt = crypto.randomUUID();
  client.watchForReceipt(receipt, () => done());
  act(receipt);
});
const connect = (brokerURL) => new Promise((done) => {
  client = new StompJs.Client({brokerURL, reconnectDelay: 0});
  client.onConnect = () => done(client.webSocket.protocol);
  client.onWebSocketClose = () => done(null);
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
    def __init__(self, page, origin):
        self.page, self.origin = page, origin

    def connect(self, url):
        """Returns the subprotocol, or None if the broker refused."""
        self.page.goto(self.origin)
        return self.page.evaluate("(url) => connect(url)", url)

    def subscribe(self, destination):
        self.page.evaluate("(destination) => subscribe(destination)", destination)

    def send(self, destination, body, headers=None):
        body = list(body) if isinstance(body, bytes) else body
        self.page.evaluate("(frame) => send(frame)", {"destination": destination, "body": body, "headers": headers})

    def receive(self):
        """The body, as bytes if it came with a length, and the headers."""
        message = self.page.wait_for_function("arrived.shift()").json_value()
        return bytes(message["bytes"]) if "content-length" in message["headers"] else message["text"], message[
            "headers"
        ]


@contextlib.contextmanager
def open_page():
    folder = cached("stompjs", HERE / "package.json", install)
    (folder / "index.html").write_text(PAGE)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"]) as browser:
            yield StompPage(browser.new_page(), f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
