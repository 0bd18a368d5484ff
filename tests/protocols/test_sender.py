"""With populateJMSXUserID, no protocol lets a sender pass for another user."""

import pytest
from proton import Message

import amqp_client
from broker import guards
from mqtt_client import V5
from mqtt_client import Client as MqttClient

pytestmark = pytest.mark.ringmq_only("ActiveMQ passes a native AMQP message on with whatever it claims")

LOGIN = {"user": "ann", "password": "secret"}


@pytest.fixture
def naming(start_broker):
    return start_broker(attributes='populateJMSXUserID="true"', inside=guards("topic"))


def test_an_amqp_consumer_sees_the_user_that_logged_in(naming, connect_stomp):
    amqp = amqp_client.Client(naming.ports["amqp"], **LOGIN)
    stomp = connect_stomp(naming.ports["stomp"], headers={"login": "ann", "passcode": "secret"})
    link, sender = amqp.receiver("topic://open.news"), amqp.sender("topic://open.news")
    fields = {"id": 7, "subject": "about", "group_id": "group", "annotations": {"x-opt-note": 1}, "body": [1, "two"]}
    claim = Message(user_id=b"root", properties={"JMSXUserID": "root", "city": "Oslo"}, **fields)
    amqp.send(sender, claim)
    got = amqp.receive(link)
    assert (got.user_id, got.properties) == (b"ann", {"city": "Oslo"})
    assert {name: getattr(got, name) for name in fields} == fields

    amqp.send(sender, b"\x00\x53\x77\xa1\x04bare")
    got = amqp.receive(link)
    assert (got.user_id, got.body) == (b"ann", "bare")

    for headers in ({"JMSXUserID": "root"}, {"JMS_AMQP_NATIVE": "true"}):
        stomp.send("/topic/open.news", bytes(claim.encode()), headers)
        assert amqp.receive(link).user_id == b"ann"
    amqp.close()


def test_a_repeated_mqtt_user_property_carries_no_claim(naming, connect_stomp):
    mqtt = MqttClient(naming, version=V5, login=tuple(LOGIN.values()))
    stomp = connect_stomp(naming.ports["stomp"], headers={"login": "ann", "passcode": "secret"})
    mqtt.subscribe("open/news")
    stomp.subscribe("/topic/open.news")
    mqtt.publish("open/news", "text", UserProperty=[("JMSXUserID", "root"), ("a", "1"), ("a", "2")])
    assert mqtt.receive().properties.UserProperty == [("a", "1"), ("a", "2")]
    assert stomp.receive().headers["JMSXUserID"] == "ann"
    mqtt.leave()
