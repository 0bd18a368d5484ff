"""Qpid Proton's engine on a blocking socket, so that a test decides each credit and outcome."""

import select
import socket
import time
import uuid

from proton import SSL, Connection, Delivery, Endpoint, Link, Message, SSLDomain, Transport

from tools import PATIENCE_S

GONE = Endpoint.REMOTE_CLOSED


class Client:
    def __init__(
        self, port, container=None, user=None, password=None, sasl=True, capacity=None, keys=None, **transport
    ):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection, self.transport = Connection(), Transport()
        self.connection.container = container or str(uuid.uuid4())
        if user:
            self.connection.user, self.connection.password = user, password
        if sasl:
            self.transport.sasl().allow_insecure_mechs = True
            self.transport.sasl().allowed_mechs("PLAIN" if user else "ANONYMOUS")
        if keys:
            domain = SSLDomain(SSLDomain.MODE_CLIENT)
            domain.set_trusted_ca_db(keys.certificate)
            domain.set_peer_authentication(SSLDomain.VERIFY_PEER_NAME)
            SSL(self.transport, domain).peer_hostname = "localhost"
        for setting, value in transport.items():
            setattr(self.transport, setting, value)
        self.transport.bind(self.connection)
        self.connection.open()
        self.session = self.connection.session()
        if capacity:
            self.session.incoming_capacity = capacity
        self.session.open()
        self.until(lambda: not self.session.state & Endpoint.REMOTE_UNINIT or self.is_over())

    def is_over(self):
        return self.connection.state & GONE or self.transport.capacity() < 0

    def pump(self, wait_s=0.0):
        self.transport.tick(time.monotonic())
        while (count := self.transport.pending()) > 0:
            self.socket.sendall(self.transport.peek(count))
            self.transport.pop(count)
        if (room := self.transport.capacity()) > 0 and select.select([self.socket], [], [], wait_s)[0]:
            data = self.socket.recv(room)
            self.transport.push(data) if data else self.transport.close_tail()

    def until(self, find):
        deadline = time.monotonic() + PATIENCE_S
        self.pump()
        while not (found := find()):
            assert time.monotonic() < deadline and not self.is_over(), f"in vain: {self.connection.remote_condition}"
            self.pump(0.02)
        return found

    def attach(self, link):
        link.open()
        self.until(lambda: not link.state & Endpoint.REMOTE_UNINIT)
        return link

    def sender(self, address=None, presettled=False, prepare=lambda link: None):
        link = self.session.sender(str(uuid.uuid4()))
        link.target.address = address
        link.snd_settle_mode = Link.SND_SETTLED if presettled else Link.SND_UNSETTLED
        prepare(link)
        return self.attach(link)

    def receiver(self, address=None, credit=10, name=None, presettled=False, filters=None, **source):
        link = self.session.receiver(name or str(uuid.uuid4()))
        link.source.address = address
        link.snd_settle_mode = Link.SND_SETTLED if presettled else Link.SND_UNSETTLED
        if filters:
            link.source.filter.put_dict(filters)
        for setting, value in source.items():
            setattr(link.source, setting, value)
        self.attach(link).flow(credit)
        self.pump()
        return link

    def start_send(self, link, message):
        """Takes a Message, or the bytes of one."""
        self.until(lambda: link.credit > 0)
        delivery = link.delivery(uuid.uuid4().hex[:8])
        link.stream(message if isinstance(message, bytes) else message.encode())
        link.advance()
        if link.snd_settle_mode == Link.SND_SETTLED:
            delivery.settle()
        return delivery

    def send(self, link, message):
        delivery = self.start_send(link, message)
        self.until(lambda: delivery.remote_state)
        return delivery

    def send_to(self, address, *bodies, **fields):
        link = self.sender(address)
        for body in bodies:
            assert self.send(link, Message(body=body, **fields)).remote_state == Delivery.ACCEPTED

    def receive_bytes(self, link):
        data = bytearray()

        def read():
            data.extend(link.recv(link.current.pending) or b"" if link.current else b"")
            return link.current and not link.current.partial

        self.until(read)
        delivery = link.current
        link.advance()
        return bytes(data), delivery

    def receive(self, link, outcome=Delivery.ACCEPTED):
        """With no outcome the message stays unsettled; its delivery is `message.delivery`."""
        data, delivery = self.receive_bytes(link)
        message = Message()
        message.decode(data)
        message.delivery = delivery
        if outcome:
            self.settle(message, outcome)
        return message

    def settle(self, message, outcome, failed=False, undeliverable=False):
        message.delivery.local.failed, message.delivery.local.undeliverable = failed, undeliverable
        message.delivery.update(outcome)
        message.delivery.settle()
        self.pump()

    def drain(self, link, credit=100):
        """The bodies of all that the link can have now."""
        link.drain(credit)
        self.until(lambda: not link.draining() and not (link.current and link.current.partial))
        link.drain_mode = False
        return [self.receive(link).body for _ in range(link.queued)]

    def bodies_in(self, address, **source):
        link = self.receiver(address, credit=0, **source)
        bodies = self.drain(link)
        self.end(link)
        return bodies

    def end(self, endpoint):
        endpoint.close()
        self.until(lambda: endpoint.state & GONE)

    def error_of(self, endpoint):
        return self.until(lambda: endpoint.remote_condition).name

    def close(self):
        self.end(self.connection)
        self.socket.close()
