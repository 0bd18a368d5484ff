package scenarios.routing;

import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Checks.fails;
import static harness.Support.background;
import static harness.Support.numbers;
import static harness.Support.unchecked;

import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import org.apache.activemq.command.ActiveMQDestination;

/** Temporary destinations and request/reply. */
class TemporaryDestinations extends Steps {
    @Scenario
    void request_and_reply_over_temporary_destinations() throws Exception {
        Session server = session(), client = session();
        server.createConsumer(queue())
                .setMessageListener(request -> unchecked(() -> message("re: " + text(request))
                        .with("JMSCorrelationID", request.getJMSMessageID())
                        .to(server, request.getJMSReplyTo())));
        for (Destination replies : List.of(client.createTemporaryQueue(), client.createTemporaryTopic())) {
            MessageConsumer consumer = client.createConsumer(replies);
            Message request = message("ping").replyTo(replies).to(client, queue());
            eq(
                    "correlation id",
                    request.getJMSMessageID(),
                    expect(consumer, "re: ping").get(0).getJMSCorrelationID());
        }
    }

    @Scenario
    void temporary_queue_ends_with_its_connection() throws Exception {
        Session owner = session(), other = session();
        TemporaryQueue temporary = owner.createTemporaryQueue();
        MessageConsumer consumer = owner.createConsumer(temporary);
        ActiveMQDestination name = (ActiveMQDestination) temporary;
        eventually("known to be deleted", false, () -> connectionOf(other).isDeleted(name));
        send(other, temporary, "a");
        expect(consumer, "a");
        die(owner);
        eventually("known to be deleted", true, () -> connectionOf(other).isDeleted(name));
        fails(JMSException.class, () -> send(session(AUTO, "jms.watchTopicAdvisories=false"), temporary, "b"));
    }

    @Scenario
    void temporary_queue_per_request_works_across_many_connections() throws Exception {
        List<Exception> errors = new CopyOnWriteArrayList<>();
        for (int i = 0; i < 3; i++) {
            Session server = session();
            server.createConsumer(queue()).setMessageListener(request -> {
                try {
                    send(server, request.getJMSReplyTo(), "re: " + text(request));
                } catch (JMSException e) {
                    errors.add(e);
                }
            });
        }
        List<Future<?>> clients = new ArrayList<>();
        for (String client : numbers(8)) clients.add(background(() -> ask(client, 25)));
        try {
            for (Future<?> client : clients) client.get();
        } finally {
            eq("errors of the responders", List.of(), errors);
        }
    }

    private void ask(String client, int requests) throws JMSException {
        Session session = session();
        for (String n : numbers(requests)) {
            TemporaryQueue replies = session.createTemporaryQueue();
            MessageConsumer consumer = session.createConsumer(replies);
            message(client + "/" + n).nonPersistent().replyTo(replies).to(session, queue());
            eq("reply", "re: " + client + "/" + n, text(take(consumer)));
            consumer.close();
            replies.delete();
        }
    }
}
