"""Every client sends to every other, through one topic."""

import base64
import re
import urllib.request

import pytest

from broker import CONSOLE_PASSWORD
from parties import PARTIES, Jms, Letter, OldPaho

AS_JMS = "transport.transformer=jms"
TEXT, BYTES = Letter("Grüße 😀", "北京", "back"), Letter(bytes(range(256)), "a:b", "back")


def options_for(page):
    return {"amqp": AS_JMS, "auto": AS_JMS, "ws": f"{AS_JMS}&transport.allowedOrigins={page.origin}"}


def payload_of(letter):
    return letter.body.encode() if isinstance(letter.body, str) else letter.body


def mistakes_among(parties, topic, letters):
    for party in parties.values():
        party.subscribe(topic)
    mistakes = []
    for sender_name, sender in parties.items():
        for letter in letters:
            sender.send(topic, letter)
            for name, party in parties.items():
                got, is_bare = party.receive(), OldPaho in (type(sender), type(party))
                if payload_of(got) != payload_of(letter) if is_bare else got != letter:
                    mistakes.append((sender_name, name, got))
    return mistakes


@pytest.mark.ringmq_only("ActiveMQ has no MQTT 5, and no bytes in STOMP over WebSocket")
@pytest.mark.parametrize("has_tls", [False, True], ids=["plain", "tls"])
def test_text_bytes_properties_and_reply_to_pass_from_each_client_to_each(start_broker, join, page, keys, has_tls):
    broker = start_broker(options=options_for(page), keys=keys if has_tls else None)
    parties = {name: join(name, broker) for name in PARTIES}
    assert mistakes_among(parties, "all", [TEXT, BYTES]) == []
    # ActiveMQ's JMS client misreads an emoji in a property, even one that it wrote itself.
    others = {name: party for name, party in parties.items() if type(party) is not Jms}
    assert mistakes_among(others, "others", [TEXT._replace(city="😀")]) == []


def test_so_they_do_among_the_clients_that_activemq_serves(start_broker, join):
    broker = start_broker(options={"amqp": AS_JMS})
    parties = {name: join(name, broker) for name in ["ActiveMQ JMS", "Qpid JMS", "Proton", "stomp.py", "paho 3.1.1"]}
    assert mistakes_among(parties, "all", [TEXT, BYTES]) == []


@pytest.mark.ringmq_only("it reads ringmq's console")
def test_the_console_shows_each_connections_listener_and_protocol(start_broker, join, page):
    broker = start_broker(options=options_for(page), has_console=True)
    expected = [(listener, join(name, broker).protocol) for name, (_, listener) in PARTIES.items()]
    url = re.search(r"url=(http:\S+)/admin", broker.log())[1] + "/admin/connections.jsp"
    login = base64.b64encode(f"admin:{CONSOLE_PASSWORD}".encode()).decode()
    request = urllib.request.Request(url, headers={"Authorization": f"Basic {login}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        page.page.set_content(response.read().decode())
    headings, *rows = (row.locator("th, td").all_inner_texts() for row in page.page.locator("tr").all())
    shown = [(row[headings.index("Connector")], row[headings.index("Protocol")].lower()) for row in rows]
    assert sorted(shown) == sorted(expected)
