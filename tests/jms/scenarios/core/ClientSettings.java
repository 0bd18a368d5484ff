package scenarios.core;

import static harness.Checks.QUIET;
import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Support.numbers;
import static harness.Support.sleep;
import static harness.Support.sorted;
import static harness.Support.spawn;

import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.openwire.OpenWireFormatFactory;

/** Options of the client: prefetch, wire formats and asynchronous sends. */
class ClientSettings extends Steps {
    @Scenario
    void prefetch_zero_pulls_on_demand() throws Exception {
        MessageConsumer first = consumer(queue("%?consumer.prefetchSize=0")),
                second = consumer(queue("%?consumer.prefetchSize=0"));
        eq("receiveNoWait", null, first.receiveNoWait());
        eq("timed receive", null, first.receive(200));
        send(queue(), "a", "b", "c");
        eq("pulled", List.of("a", "b", "c"), texts(List.of(take(second), take(second), take(first))));
        Future<Message> blocked = spawn(first::receive);
        sleep(QUIET);
        send(queue(), "late");
        eq("blocked receive", "late", text(blocked.get()));
    }

    @Scenario
    void prefetch_one_leaves_the_rest_to_a_faster_consumer() throws Exception {
        MessageConsumer slow = consumer(queue("%?consumer.prefetchSize=1"));
        send(queue(), numbers(10));
        eventually("prefetched", 1, ((ActiveMQMessageConsumer) slow)::getMessageSize);
        expect(queue("%?consumer.prefetchSize=1"), numbers(1, 10));
        expect(slow, "0");
    }

    @Scenario
    void failover_url_with_credentials_on_an_open_broker() throws Exception {
        Session session =
                session(open(new ActiveMQConnectionFactory("admin", "anything", "failover://" + url(""))), AUTO);
        send(session, queue(), numbers(10));
        expect(session.createConsumer(queue()), numbers(10));
        eq("broker name", "localhost", connectionOf(session).getBrokerName());
    }

    @Scenario
    void tight_and_loose_encoding_with_and_without_cache() throws Exception {
        List<String> formats = new ArrayList<>();
        for (boolean tight : new boolean[] {true, false}) {
            for (boolean cache : new boolean[] {true, false})
                formats.add("wireFormat.tightEncodingEnabled=" + tight + "&wireFormat.cacheEnabled=" + cache);
        }
        allHearEachOther(formats);
    }

    @Scenario
    void older_wire_versions() throws Exception {
        int newest = new OpenWireFormatFactory().getVersion();
        allHearEachOther(IntStream.rangeClosed(1, newest)
                .mapToObj(version -> "wireFormat.version=" + version)
                .toList());
    }

    private void allHearEachOther(List<String> formats) throws Exception {
        Map<String, MessageConsumer> subscribers = new LinkedHashMap<>();
        for (String format : formats)
            subscribers.put(format, session(AUTO, format).createConsumer(topic()));
        for (String format : formats)
            message(format).with("城市", "北京").replyTo(queue()).to(session(AUTO, format), topic());
        for (String format : formats) {
            List<Message> got = take(subscribers.get(format), formats.size());
            eq("messages at " + format, formats, texts(got));
            for (Message m : got)
                eq(
                        "fields at " + format,
                        List.of("北京", queue()),
                        Arrays.asList(m.getStringProperty("城市"), m.getJMSReplyTo()));
        }
    }

    @Scenario
    void async_send_with_a_producer_window_keeps_order() throws Exception {
        Session session = session(AUTO, "jms.useAsyncSend=true&jms.producerWindowSize=20000");
        send(session, queue(), numbers(1500));
        disconnect(session);
        expect(queue(), numbers(1500));
    }

    @Scenario
    void async_send_calls_back() throws Exception {
        Session session = session();
        ActiveMQMessageProducer producer = (ActiveMQMessageProducer) session.createProducer(queue());
        List<String> confirmed = Collections.synchronizedList(new ArrayList<>());
        for (String n : numbers(20)) {
            producer.send(session.createTextMessage(n), new AsyncCallback() {
                public void onSuccess() {
                    confirmed.add(n);
                }

                public void onException(JMSException e) {
                    confirmed.add(e.toString());
                }
            });
        }
        eventually("confirmations", sorted(numbers(20)), () -> sorted(confirmed));
        expect(queue(), numbers(20));
    }
}
