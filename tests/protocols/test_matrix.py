"""Every client sends to every other, through one topic."""

import queue
from collections import namedtuple

import paho.mqtt.client as paho
import proton
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

import amqp_client
from tools import PATIENCE_S

pytestmark = pytest.mark.ringmq_only("ActiveMQ has no MQTT 5, and no bytes over WebSocket")

# The reply goes to a topic, which every protocol can name.
Letter = namedtuple("Letter", "body city reply_topic")


class JmsParty:
    def __init__(self, jms):
        self.jms = jms

    def subscribe(self, topic):
        self.topic = f"topic://{topic}"
        self.jms.subscribe(self.topic)

    def send(self, topic, letter):
        fields = {"properties": {"city": letter.city}, "reply_to": f"topic://{letter.reply_topic}"}
        self.jms.send(f"topic://{topic}", letter.body, **fields)

    def receive(self):
        message = self.jms.receive(self.topic)
        return Letter(message["body"], message["properties"]["city"], message["reply_to"].removeprefix("topic://"))


class StompParty:
    def __init__(self, client):
        self.client = client

    def subscribe(self, topic):
        self.client.subscribe(f"/topic/{topic}")

    def send(self, topic, letter):
        headers = {"city": letter.city, "reply-to": f"/topic/{letter.reply_topic}"}
        self.client.send(f"/topic/{topic}", letter.body, headers)

    def receive(self):
        body, headers = self.take()
        return Letter(body, headers["city"], headers["reply-to"].removeprefix("/topic/"))

    def take(self):
        frame = self.client.receive()
        return frame.body if "content-length" in frame.headers else frame.body.decode(), frame.headers


class PageParty(StompParty):
    def __init__(self, page, url):
        super().__init__(page)
        self.take = page.receive
        assert page.connect(url)


class MqttParty:
    def __init__(self, port, transport="tcp"):
        self.heard = queue.Queue()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5, transport=transport)
        self.client.on_message = self.client.on_subscribe = lambda _, __, event, *___: self.heard.put(event)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()

    def subscribe(self, topic):
        self.client.subscribe(topic, qos=1)
        self.heard.get(timeout=PATIENCE_S)

    def send(self, topic, letter):
        properties = Properties(PacketTypes.PUBLISH)
        properties.PayloadFormatIndicator = int(isinstance(letter.body, str))
        properties.UserProperty, properties.ResponseTopic = ("city", letter.city), letter.reply_topic
        self.client.publish(topic, letter.body, qos=1, properties=properties).wait_for_publish(PATIENCE_S)

    def receive(self):
        message = self.heard.get(timeout=PATIENCE_S)
        is_text, properties = getattr(message.properties, "PayloadFormatIndicator", 0), message.properties
        body = message.payload.decode() if is_text else message.payload
        return Letter(body, dict(properties.UserProperty)["city"], properties.ResponseTopic)

    def close(self):
        self.client.disconnect()


class ProtonParty(amqp_client.Client):
    def subscribe(self, topic):
        self.link = self.receiver(f"topic://{topic}", credit=100)

    def send(self, topic, letter):
        fields = {"properties": {"city": letter.city}, "reply_to": f"topic://{letter.reply_topic}"}
        super().send(self.sender(f"topic://{topic}"), proton.Message(body=letter.body, **fields))

    def receive(self):
        message = super().receive(self.link)
        body = message.body if isinstance(message.body, str) else bytes(message.body)
        return Letter(body, message.properties["city"], message.reply_to.removeprefix("topic://"))


def test_text_bytes_properties_and_reply_to_pass_from_each_client_to_each(
    start_broker, page, connect_jms, connect_stomp, request
):
    as_jms = "transport.transformer=jms"
    options = {"amqp": as_jms, "auto": as_jms, "ws": f"{as_jms}&transport.allowedOrigins={page.origin}"}
    broker = start_broker(options=options)
    parties = {
        "ActiveMQ JMS": JmsParty(connect_jms(broker.url("tcp"))),
        "Qpid JMS": JmsParty(connect_jms(broker.url("amqp"))),
        "Qpid JMS over WebSocket": JmsParty(connect_jms("amqp" + broker.url("ws"))),
        "Qpid JMS, detected": JmsParty(connect_jms(f"amqp://127.0.0.1:{broker.ports['auto']}")),
        "Proton": ProtonParty(broker.ports["amqp"]),
        "stomp.py": StompParty(connect_stomp(broker.ports["stomp"])),
        "stomp.js": PageParty(page, broker.url("ws")),
        "paho": MqttParty(broker.ports["mqtt"]),
        "paho over WebSocket": MqttParty(broker.ports["ws"], "websockets"),
        "paho, detected": MqttParty(broker.ports["auto"]),
    }
    for party in parties.values():
        party.subscribe("all")
        if isinstance(party, MqttParty):
            request.addfinalizer(party.close)
    # ActiveMQ's JMS client misreads an emoji in a property, even one that it wrote itself.
    wrong = []
    for sender_name, sender in parties.items():
        for letter in (Letter("Grüße 😀", "北京", "back"), Letter(bytes(range(256)), "a:b", "back")):
            sender.send("all", letter)
            got = {name: party.receive() for name, party in parties.items()}
            wrong += [(sender_name, name, other) for name, other in got.items() if other != letter]
    assert wrong == []
