"""Drives JMS clients in one JVM, through JmsDriver.java."""

import json
import subprocess

from tools import HERE, JAVA, PATIENCE_S, jars


class JmsProcess:
    def __init__(self, keys):
        command = [*JAVA, *keys.java_options, "-cp", jars("clients"), HERE / "JmsDriver.java"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")

    def call(self, **request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply.get("result")

    def close(self):
        self.process.kill()
        self.process.wait()


class Jms:
    """One connection. A destination is `queue://a`, `topic://a`, or a name that a message or `temporary_queue` gave."""

    def __init__(self, process, url):
        self.call = lambda action, **request: process.call(action=action, url=url, **request)
        self.call("connect")

    def temporary_queue(self):
        return self.call("temporary_queue")

    def subscribe(self, destination, selector=None):
        """Needed only ahead of a topic's messages, or for a selector."""
        self.call("subscribe", destination=destination, selector=selector)

    def send(self, destination, body, **fields):
        """A str, bytes or a dict make a text, bytes or map message. The fields are those that `receive` returns."""
        kind = {str: "text", bytes: "bytes", dict: "map"}[type(body)]
        self.call("send", destination=destination, **{kind: body.hex() if kind == "bytes" else body}, **fields)

    def receive(self, destination, timeout_s=PATIENCE_S):
        """None, or a dict: body, properties, persistent, priority, reply_to, correlation_id, type, and a few more."""
        message = self.call("receive", destination=destination, timeout_ms=int(timeout_s * 1000))
        if message and "bytes" in message:
            message["body"] = bytes.fromhex(message.pop("bytes"))
        return message
