import pytest


@pytest.mark.parametrize("body", ["text 😀", b"\x00\xff", {"a": 1, "b": "two"}])
def test_jms_hears_itself(jms, name, body):
    jms.send(f"queue://{name}", body, properties={"size": 2.5}, reply_to="topic://back")
    message = jms.receive(f"queue://{name}")
    assert (message["body"], message["properties"]["size"], message["reply_to"]) == (body, 2.5, "topic://back")
