package scenarios.core;

import static harness.Checks.WAIT;
import static harness.Checks.eq;
import static harness.Support.sleep;

import harness.Scenario;
import harness.Steps;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.apache.activemq.openwire.OpenWireFormat;
import org.apache.activemq.openwire.OpenWireFormatFactory;

/** Idle connections, and peers that do not speak the protocol. */
class Sockets extends Steps {
    @Scenario
    void keep_alives_hold_an_idle_connection_open() throws Exception {
        Session session =
                session(AUTO, "wireFormat.maxInactivityDuration=2000&wireFormat.maxInactivityDurationInitalDelay=200");
        List<JMSException> errors = new CopyOnWriteArrayList<>();
        connectionOf(session).setExceptionListener(errors::add);
        MessageConsumer consumer = session.createConsumer(queue());
        sleep(6500);
        eq("errors", List.of(), errors);
        send(session, queue(), "still here");
        expect(consumer, "still here");
    }

    @Scenario
    void malformed_frame_closes_only_its_own_connection() throws Exception {
        byte[] unknownType = {0, 0, 0, 1, (byte) 250};
        // A SessionInfo with a queue where its id belongs.
        byte[] wrongField = {0, 0, 0, 12, 4, 0, 0, 0, 1, 0, 1, 100, 1, 0, 1, 'q'};
        byte[] otherProtocol = "GET / HTTP/1.1\r\n\r\n".getBytes(StandardCharsets.US_ASCII);
        Session bystander = session();
        MessageConsumer consumer = bystander.createConsumer(queue());
        for (byte[] frame : List.of(unknownType, wrongField, otherProtocol)) {
            for (Socket socket : List.of(socket(), afterHandshake())) {
                socket.getOutputStream().write(frame);
                expectClosed(socket);
                send(bystander, queue(), "unharmed");
                eq("message", "unharmed", text(take(consumer)));
            }
        }
    }

    @Scenario
    void half_a_frame_holds_up_nobody() throws Exception {
        Socket stalled = afterHandshake();
        stalled.getOutputStream().write(new byte[] {0, 0, 1, 0, 28, 0, 0});
        send(queue(), "while it waits");
        stalled.close();
        send(queue(), "after it left");
        expect(queue(), "while it waits", "after it left");
    }

    /** A socket that has asked for loose encoding without the cache. */
    private Socket afterHandshake() throws IOException {
        OpenWireFormatFactory factory = new OpenWireFormatFactory();
        factory.setTightEncodingEnabled(false);
        factory.setCacheEnabled(false);
        OpenWireFormat format = (OpenWireFormat) factory.createWireFormat();
        Socket socket = socket();
        format.marshal(format.getPreferedWireFormatInfo(), new DataOutputStream(socket.getOutputStream()));
        return socket;
    }

    private static void expectClosed(Socket socket) throws IOException {
        socket.setSoTimeout((int) WAIT);
        try {
            socket.getInputStream().readAllBytes();
        } catch (SocketTimeoutException stillOpen) {
            throw new AssertionError("expected the broker to close the socket, got silence");
        } catch (SocketException reset) {
            // Closing with bytes unread resets the connection.
        }
    }
}
