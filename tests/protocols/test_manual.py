"""Runs the examples in docs/ as they are written, but for their ports."""

import re
import subprocess
import sys

import pytest

from stomp_client import converse
from tools import HERE

pytestmark = pytest.mark.ringmq_only("it is ringmq's manual")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (HERE / f"../../docs/{page}.md").read_text(), re.DOTALL)


@pytest.fixture
def serve(start_broker, folder):
    """Starts a config with one listener, and returns the port that it names and the one that it got instead."""

    def serve(text, language, origin=""):
        (written_port,) = set(re.findall(r"127\.0\.0\.1:(\d+)", text))
        text = text.replace(f":{written_port}", ":0").replace("http://localhost:8000", origin)
        (config := folder / f"config.{language}").write_text(text)
        (port,) = start_broker(config=config).ports.values()
        return written_port, str(port)

    return serve


@pytest.mark.parametrize(
    ("page_name", "language", "printed"),
    [
        ("stomp", "toml", "one pizza"),
        ("stomp", "xml", "one pizza"),
        ("mqtt", "toml", "plant/boiler/temperature b'71.5'"),
        ("amqp", "toml", "two coffees"),
    ],
)
def test_a_python_example_prints_its_message(serve, page_name, language, printed):
    (config,), (example,) = blocks(page_name, language), blocks(page_name, "python")
    written_port, port = serve(config, language)
    assert written_port in example
    command = [sys.executable, "-c", example.replace(written_port, port)]
    assert subprocess.check_output(command, text=True, timeout=120) == printed + "\n"


@pytest.mark.parametrize("language", ["toml", "xml"])
def test_the_web_page_shows_its_message(serve, page, language):
    (example,) = blocks("websocket", "html")
    written_port, port = serve(blocks("websocket", language)[0], language, page.origin)
    assert written_port in example
    page.show(example.replace(written_port, port))
    assert page.page.get_by_text("hello").inner_text() == "hello"


@pytest.mark.parametrize("language", ["toml", "xml"])
def test_the_detecting_listener_admits_what_it_lists(serve, connect_stomp, language):
    port = int(serve(blocks("websocket", language)[1], language)[1])
    assert connect_stomp(port).greeting.cmd == "CONNECTED"
    assert converse(port, b"AMQP\0\1\0\0") == b""
