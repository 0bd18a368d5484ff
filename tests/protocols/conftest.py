import uuid
from pathlib import Path

import pytest

import broker as brokers
from broker import Broker
from browser import open_page
from jms import Jms, JmsProcess
from stomp_client import StompClient
from tools import TARGET


def pytest_addoption(parser):
    parser.addoption("--broker", default=str(TARGET / "release/ringmq"), help="a ringmq binary, or activemq")


def pytest_configure(config):
    # ActiveMQ's WebSocket listener needs a web server, which is not among its jars here.
    if config.getoption("broker") == "activemq":
        brokers.SCHEMES = tuple(scheme for scheme in brokers.SCHEMES if scheme != "ws")


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("ringmq_only")
    if marker and item.config.getoption("broker") == "activemq":
        pytest.skip(marker.args[0])


@pytest.fixture(scope="session")
def program(request):
    choice = request.config.getoption("broker")
    return choice if choice == "activemq" else Path(choice).resolve()


@pytest.fixture(scope="session")
def broker(program, tmp_path_factory):
    """Shared by all tests, which keep apart by their names."""
    broker = Broker(program, tmp_path_factory.mktemp("broker"))
    yield broker
    has_survived = broker.process.poll() is None
    broker.kill()
    assert has_survived, broker.log()


@pytest.fixture
def start_broker(program, tmp_path_factory):
    """Starts a broker of the test's own, with the settings that `Broker` takes."""
    started = []

    def start(**settings):
        started.append(Broker(program, tmp_path_factory.mktemp("broker"), **settings))
        return started[-1]

    yield start
    for broker in started:
        broker.kill()


@pytest.fixture
def name():
    """For a destination or a client. No other test has it."""
    return "t" + uuid.uuid4().hex[:12]


@pytest.fixture(scope="session")
def jms_process():
    process = JmsProcess()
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
def web_broker(program, page, tmp_path_factory):
    """As `broker`, but open to the origin of `page`."""
    options = {"ws": f"transport.allowedOrigins={page.origin}"}
    broker = Broker(program, tmp_path_factory.mktemp("broker"), options)
    yield broker
    broker.kill()
