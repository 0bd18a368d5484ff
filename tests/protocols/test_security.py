"""Logins and rights hold for every client, on every listener with TLS."""

import contextlib

import pytest

from broker import Broker, guards
from parties import PARTIES, Letter, OldPaho, Paho

ANN, LETTER = ("ann", "secret"), Letter("in", "Oslo", "back")
# How each protocol says that a login, and that a destination, is refused.
WORDS = {
    "openwire": ("password is invalid", "not authorized"),
    "stomp": ("password is invalid", "not authorized"),
    "mqtt": ("Not authorized", "reason 0x87"),
    "amqp": ("unauthorized-access|SaslException", "unauthorized-access"),
}
needs_5 = pytest.mark.ringmq_only("ActiveMQ lacks MQTT 5")
# An MQTT 3.1.1 client hears of a refused publish only by a closed socket, which test_mqtt.py covers.
pytestmark = pytest.mark.parametrize(
    "party",
    [
        pytest.param(name, marks=[needs_5] * (kind is Paho))
        for name, (kind, _) in PARTIES.items()
        if kind is not OldPaho
    ],
)


@pytest.fixture(scope="module")
def guarded(program, keys):
    with contextlib.closing(Broker(program, inside=guards("topic"), keys=keys)) as broker:
        yield broker


def test_a_wrong_or_missing_password_is_refused(guarded, join, party):
    for login in [("ann", "wrong"), None]:
        with pytest.raises(AssertionError, match=WORDS[PARTIES[party][0].protocol][0]):
            join(party, guarded, login)


def test_a_user_reaches_only_what_its_rights_allow(guarded, join, party, name):
    ann = join(party, guarded, ANN)
    ann.subscribe(f"open.{name}")
    for act in (lambda: ann.subscribe("closed"), lambda: ann.send("closed", LETTER)):
        with pytest.raises(AssertionError, match=WORDS[ann.protocol][1]):
            act()
    ann.send(f"open.{name}", LETTER)
    assert ann.receive() == LETTER
