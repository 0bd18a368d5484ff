package scenarios.routing;

import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Checks.fails;
import static harness.Support.unchecked;

import harness.Scenario;
import harness.Steps;
import java.util.List;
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
}
