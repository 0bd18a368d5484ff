"""Every client on every listener, behind the same three calls. A refusal fails an assertion, in the broker's words."""

from collections import namedtuple

import proton

import amqp_client
import mqtt_client
from stomp_client import StompClient

# The reply goes to a topic, which every protocol can name.
Letter = namedtuple("Letter", "body city reply_topic")
# What the fixtures lend to a party.
Kit = namedtuple("Kit", "page connect_jms defer")


class Jms:
    protocol = "openwire"

    def __init__(self, kit, broker, listener, login):
        self.jms = kit.connect_jms(self.url(broker, listener, login))

    def url(self, broker, listener, login):
        options = "?jms.userName={}&jms.password={}".format(*login) if login else ""
        return f"{'ssl' if broker.keys else 'tcp'}://127.0.0.1:{broker.ports[listener]}{options}"

    def subscribe(self, topic):
        self.jms.subscribe(f"topic://{topic}")
        self.topic = f"topic://{topic}"

    def send(self, topic, letter):
        fields = {"properties": {"city": letter.city}, "reply_to": f"topic://{letter.reply_topic}"}
        self.jms.send(f"topic://{topic}", letter.body, **fields)

    def receive(self):
        message = self.jms.receive(self.topic)
        reply_topic = message.get("reply_to", "").removeprefix("topic://")
        return Letter(message["body"], message["properties"].get("city"), reply_topic)


class QpidJms(Jms):
    protocol = "amqp"

    def url(self, broker, listener, login):
        options = "?jms.username={}&jms.password={}".format(*login) if login else ""
        scheme = "amqp" + "ws" * (listener == "ws") + "s" * bool(broker.keys)
        return f"{scheme}://127.0.0.1:{broker.ports[listener]}{options}"


def stomp_login(login):
    return {"login": login[0], "passcode": login[1]} if login else {}


class StompPy:
    protocol = "stomp"

    def __init__(self, kit, broker, listener, login):
        self.client = StompClient(broker.ports[listener], headers=stomp_login(login), keys=broker.keys)
        kit.defer(self.client.close)
        assert self.client.greeting.cmd == "CONNECTED", self.client.greeting.headers

    def subscribe(self, topic):
        self.client.subscribe(f"/topic/{topic}")

    def send(self, topic, letter):
        headers = {"city": letter.city, "reply-to": f"/topic/{letter.reply_topic}"}
        self.client.send(f"/topic/{topic}", letter.body, headers)

    def receive(self):
        body, headers = self.take()
        return Letter(body, headers.get("city"), headers.get("reply-to", "").removeprefix("/topic/"))

    def take(self):
        frame = self.client.receive()
        return frame.body if "content-length" in frame.headers else frame.body.decode(), frame.headers


class StompJs(StompPy):
    def __init__(self, kit, broker, listener, login):
        self.client, self.take = kit.page, kit.page.receive
        kit.page.connect(broker.url(listener), stomp_login(login))


class Paho:
    protocol, version = "mqtt", mqtt_client.V5

    def __init__(self, kit, broker, listener, login):
        self.client = mqtt_client.Client(broker, version=self.version, login=login, by=listener)
        kit.defer(self.client.leave)
        assert self.client.code == 0, str(self.client.code)

    def subscribe(self, topic):
        code = self.client.subscribe(topic.replace(".", "/"), 1)
        assert code == 1, f"reason {code:#x}"

    def send(self, topic, letter):
        code = self.client.publish(topic.replace(".", "/"), letter.body, **self.properties_of(letter))
        assert code == 0, f"reason {code:#x}"

    def properties_of(self, letter):
        is_text, pair = int(isinstance(letter.body, str)), ("city", letter.city)
        return {"PayloadFormatIndicator": is_text, "UserProperty": pair, "ResponseTopic": letter.reply_topic}

    def receive(self):
        message = self.client.receive()
        properties = message.properties.json()
        body = message.payload.decode() if properties.get("PayloadFormatIndicator") else message.payload
        return Letter(body, dict(properties.get("UserProperty", [])).get("city"), properties.get("ResponseTopic"))


class OldPaho(Paho):
    """MQTT 3.1.1 carries nothing but the payload."""

    version = mqtt_client.V3_1_1

    def properties_of(self, letter):
        return {}

    def receive(self):
        return Letter(self.client.receive().payload, None, None)


class Proton:
    protocol = "amqp"

    def __init__(self, kit, broker, listener, login):
        user, password = login or (None, None)
        self.client = amqp_client.Client(broker.ports[listener], user=user, password=password, keys=broker.keys)
        kit.defer(self.client.socket.close)
        assert not self.client.is_over(), self.client.transport.condition

    def checked(self, link, terminus):
        assert terminus.type != proton.Terminus.UNSPECIFIED, self.client.error_of(link)
        return link

    def subscribe(self, topic):
        link = self.client.receiver(f"topic://{topic}", credit=100)
        self.link = self.checked(link, link.remote_source)

    def send(self, topic, letter):
        link = self.client.sender(f"topic://{topic}")
        fields = {"properties": {"city": letter.city}, "reply_to": f"topic://{letter.reply_topic}"}
        self.client.send(self.checked(link, link.remote_target), proton.Message(body=letter.body, **fields))

    def receive(self):
        message = self.client.receive(self.link)
        body = message.body if isinstance(message.body, str) else bytes(message.body)
        return Letter(body, (message.properties or {}).get("city"), (message.reply_to or "").removeprefix("topic://"))


PARTIES = {
    "ActiveMQ JMS": (Jms, "tcp"),
    "ActiveMQ JMS, detected": (Jms, "auto"),
    "Qpid JMS": (QpidJms, "amqp"),
    "Qpid JMS over WebSocket": (QpidJms, "ws"),
    "Qpid JMS, detected": (QpidJms, "auto"),
    "Proton": (Proton, "amqp"),
    "Proton, detected": (Proton, "auto"),
    "stomp.py": (StompPy, "stomp"),
    "stomp.py, detected": (StompPy, "auto"),
    "stomp.js": (StompJs, "ws"),
    "paho": (Paho, "mqtt"),
    "paho over WebSocket": (Paho, "ws"),
    "paho, detected": (Paho, "auto"),
    "paho 3.1.1": (OldPaho, "mqtt"),
}
