import contextlib
import tempfile
import uuid
from pathlib import Path

import pytest

from broker import Broker
from browser import open_page
from jms import Jms, JmsProcess
from keys import Keys
from parties import PARTIES, Kit
from stomp_client import StompClient
from tools import TARGET


def pytest_addoption(parser):
    parser.addoption("--broker", default=str(TARGET / "release/ringmq"), help="a ringmq binary, or activemq")


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("ringmq_only")
    if marker and item.config.getoption("broker") == "activemq":
        pytest.skip(marker.args[0])


@pytest.fixture(scope="session")
def program(request):
    choice = request.config.getoption("broker")
    return choice if choice == "activemq" else Path(choice).resolve()


@pytest.fixture(scope="session")
def broker(program):
    """Shared by all tests, which keep apart by their names."""
    with contextlib.closing(Broker(program)) as broker:
        yield broker


@pytest.fixture
def start_broker(program):
    """Starts a broker of the test's own, with the settings that `Broker` takes."""
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(contextlib.closing(Broker(program, **settings)))


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def keys():
    with tempfile.TemporaryDirectory() as folder:
        yield Keys(Path(folder))


@pytest.fixture
def name():
    """For a destination or a client. No other test has it."""
    return "t" + uuid.uuid4().hex[:12]


@pytest.fixture(scope="session")
def jms_process(keys):
    process = JmsProcess(keys)
    yield process
    process.close()


@pytest.fixture
def connect_jms(jms_process):
    """Connects ActiveMQ's JMS client, or Qpid JMS for an amqp:// URL."""
    yield lambda url: Jms(jms_process, url)
    jms_process.call(action="close")


@pytest.fixture
def jms(connect_jms, broker):
    return connect_jms(broker.url("tcp"))


@pytest.fixture
def connect_stomp(broker):
    """Connects stomp.py, by default to the shared broker's STOMP port."""
    clients = []

    def connect(port=None, **options):
        clients.append(StompClient(port or broker.ports["stomp"], **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture(scope="session")
def page():
    with open_page() as page:
        yield page


@pytest.fixture(scope="session")
def web_broker(program, page):
    """As `broker`, but open to the origin of `page`."""
    options = {} if program == "activemq" else {"ws": f"transport.allowedOrigins={page.origin}"}
    with contextlib.closing(Broker(program, options)) as broker:
        yield broker


@pytest.fixture
def join(page, connect_jms):
    """Connects one of `PARTIES` to a broker."""
    with contextlib.ExitStack() as stack:

        def join(party_name, broker, login=None):
            kind, listener = PARTIES[party_name]
            return kind(Kit(page, connect_jms, stack.callback), broker, listener, login)

        yield join
