"""paho, and a plain socket for what paho does by itself."""

import queue
import socket
import struct

import paho.mqtt.client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tools import PATIENCE_S

V3_1, V3_1_1, V5 = paho.MQTTv31, paho.MQTTv311, paho.MQTTv5


def properties_of(kind, **values):
    properties = Properties(kind)
    for key, value in values.items():
        setattr(properties, key, value)
    return properties


class Client:
    """paho, with each call waiting for its reply."""

    def __init__(self, broker, client_id="", version=V3_1_1, clean=True, will=None, login=None, by="mqtt", **values):
        self.replies, self.messages, self.endings = queue.Queue(), queue.Queue(), queue.Queue()
        self.paho = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version == V5 else clean,
            protocol=version,
            transport="websockets" if by == "ws" else "tcp",
            reconnect_on_failure=False,
        )
        self.paho.on_connect = lambda _, __, *reply: self.replies.put(reply)
        self.paho.on_subscribe = self.paho.on_unsubscribe = lambda _, __, ___, codes, ____: self.replies.put(codes)
        self.paho.on_publish = lambda _, __, ___, code, ____: self.replies.put(code)
        self.paho.on_message = lambda _, __, message: self.messages.put(message)
        self.paho.on_disconnect = lambda *_: self.endings.put(True)
        if will:
            self.paho.will_set(*will)
        if login:
            self.paho.username_pw_set(*login)
        if broker.keys:
            self.paho.tls_set(broker.keys.certificate)
        extra = {"clean_start": clean, "properties": properties_of(PacketTypes.CONNECT, **values)}
        self.paho.connect("127.0.0.1", broker.ports[by], **(extra if version == V5 else {}))
        self.paho.loop_start()
        flags, self.code, self.offered = self.reply()
        self.has_session = flags.session_present

    def reply(self):
        return self.replies.get(timeout=PATIENCE_S)

    def subscribe(self, *filter, **options):
        self.paho.subscribe(*filter, **options)
        return self.reply()[0].value

    def unsubscribe(self, filter):
        self.paho.unsubscribe(filter)
        self.reply()

    def publish(self, topic, payload, qos=1, retain=False, **values):
        self.paho.publish(topic, payload, qos, retain, properties_of(PacketTypes.PUBLISH, **values) if values else None)
        return self.reply().value

    def receive(self):
        return self.messages.get(timeout=PATIENCE_S)

    def payloads(self, count):
        return [self.receive().payload for _ in range(count)]

    def leave(self):
        self.paho.disconnect()
        self.paho.loop_stop()


def text(value):
    return struct.pack(">H", len(value)) + value.encode()


def number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def packet(first, body=b""):
    return bytes([first]) + number(len(body)) + body


def connect_packet(client_id, flags=2, level=4, keep_alive_s=0, properties=b""):
    properties = number(len(properties)) + properties if level == 5 else b""
    return packet(0x10, text("MQTT") + struct.pack(">BBH", level, flags, keep_alive_s) + properties + text(client_id))


class Raw:
    """A socket, for the steps that paho takes by itself. What it receives is under 128 bytes."""

    def __init__(self, broker):
        self.socket = socket.create_connection(("127.0.0.1", broker.ports["mqtt"]), timeout=PATIENCE_S)

    def send(self, first, body=b""):
        self.socket.sendall(packet(first, body))

    def send_connect(self, *arguments, **options):
        self.socket.sendall(connect_packet(*arguments, **options))

    def connect(self, *arguments, **options):
        self.send_connect(*arguments, **options)
        first, body = self.receive()
        assert (first, body[1]) == (0x20, 0)
        return self

    def receive(self):
        """None once the broker has closed the socket."""
        header = b""
        while len(header) < 2:
            if not (byte := self.socket.recv(1)):
                return None
            header += byte
        return header[0], self.socket.recv(header[1]) if header[1] else b""

    def ask(self, *packet):
        self.send(*packet)
        return self.receive()
