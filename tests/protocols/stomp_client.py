"""stomp.py, with its callbacks turned into calls that wait."""

import contextlib
import itertools
import queue
import socket

import stomp

from tools import PATIENCE_S


class StompClient(stomp.ConnectionListener):
    def __init__(self, port, version="1.2", headers=None, keys=None, **options):
        kind = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}[version]
        self.raw = kind([("127.0.0.1", port)], auto_decode=False, auto_content_length=False, **options)
        if keys:
            self.raw.set_ssl([("127.0.0.1", port)], ca_certs=keys.certificate)
        self.raw.set_listener("", self)
        self.version, self.numbers = version, itertools.count()
        self.messages, self.replies = queue.Queue(), queue.Queue()
        self.on_connected = self.on_receipt = self.on_error = self.replies.put
        self.on_message = self.messages.put
        self.raw.connect(headers=headers or {})
        self.greeting = self.reply()

    def reply(self):
        return self.replies.get(timeout=PATIENCE_S)

    def ask(self, command, headers, body=""):
        """Returns the RECEIPT or the ERROR."""
        receipt = str(next(self.numbers))
        self.raw.send_frame(command, {**headers, "receipt": receipt}, body)
        reply = self.reply()
        assert reply.headers["receipt-id"] == receipt, reply
        return reply

    def do(self, command, headers, body=""):
        reply = self.ask(command, headers, body)
        assert reply.cmd == "RECEIPT", reply.headers

    def send(self, destination, body, headers=None):
        length = {"content-length": len(body)} if isinstance(body, bytes) else {}
        self.do("SEND", {"destination": destination, **length, **(headers or {})}, body)

    def subscribe(self, destination, headers=None):
        self.do("SUBSCRIBE", {"destination": destination, "id": destination, **(headers or {})})

    def receive(self):
        return self.messages.get(timeout=PATIENCE_S)

    def texts(self, count):
        return [self.receive().body.decode() for _ in range(count)]

    def settle(self, message, command="ACK", **headers):
        """Names the message as this version of STOMP does."""
        names = {"1.0": ["message-id"], "1.1": ["message-id", "subscription"], "1.2": []}[self.version]
        headers |= {name: message.headers[name] for name in names} or {"id": message.headers["ack"]}
        self.do(command, headers)

    def rest(self, destination):
        """The texts that a queue still gives this client, up to a marker sent now."""
        self.send(destination, "end")
        return list(iter(lambda: self.texts(1)[0], "end"))

    def close(self):
        with contextlib.suppress(stomp.exception.NotConnectedException, OSError):
            self.raw.disconnect()


def converse(port, data):
    """Writes bytes to a plain socket, and returns all that the broker says until it closes it."""
    with socket.create_connection(("127.0.0.1", port), timeout=PATIENCE_S) as plain:
        plain.sendall(data)
        return b"".join(iter(lambda: plain.recv(65536), b""))
