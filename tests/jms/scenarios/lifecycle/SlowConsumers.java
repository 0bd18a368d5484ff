package scenarios.lifecycle;

import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Checks.settles;
import static harness.Support.numbers;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Strategies that throw out a consumer that has stopped working. */
class SlowConsumers extends Steps {
    static final Config MAIN = Config.PLAIN
            .withPolicies("""
                <policyEntry topic="close.>">
                  <slowConsumerStrategy><abortSlowConsumerStrategy checkPeriod="250" maxSlowDuration="1500"/></slowConsumerStrategy>
                </policyEntry>
                <policyEntry topic="cut.>">
                  <slowConsumerStrategy>
                    <abortSlowConsumerStrategy checkPeriod="250" maxSlowDuration="1500" abortConnection="true"/>
                  </slowConsumerStrategy>
                </policyEntry>
                <policyEntry queue="unacked.>">
                  <slowConsumerStrategy>
                    <abortSlowAckConsumerStrategy checkPeriod="250" maxTimeSinceLastAck="1500" maxSlowDuration="1000"/>
                  </slowConsumerStrategy>
                </policyEntry>
                """)
            .withStatistics();

    @Scenario
    void slow_subscriber_is_closed_and_keeps_its_connection() throws Exception {
        Session session = session();
        MessageConsumer slow = session.createConsumer(topic("close.%?consumer.prefetchSize=2"));
        List<String> fast = listen(consumer(topic("close.%")));
        send(topic("close.%"), numbers(20));
        eventually("closed", true, () -> isClosed(slow));
        expectCounters(topic("close.%"), "consumerCount=1");
        settles(numbers(20), fast);
        send(session, queue(), "still connected");
        expect(queue(), "still connected");
    }

    @Scenario
    void slow_subscriber_loses_its_connection_if_so_configured() throws Exception {
        Session session = session();
        session.createConsumer(topic("cut.%?consumer.prefetchSize=2"));
        send(topic("cut.%"), numbers(20));
        eventually("connection failed", true, connectionOf(session)::isTransportFailed);
        expectCounters(topic("cut.%"), "consumerCount=0");
    }

    @Scenario
    void consumer_that_never_acknowledges_is_closed_and_an_idle_one_is_kept() throws Exception {
        MessageConsumer idle = consumer(queue("unacked.%.idle"));
        MessageConsumer stuck = session(CLIENT).createConsumer(queue("unacked.%"));
        send(queue("unacked.%"), "held");
        take(stuck);
        eventually("closed", true, () -> isClosed(stuck));
        expect(queue("unacked.%"), "held");
        eq("the idle one closed", false, isClosed(idle));
    }

    private static boolean isClosed(MessageConsumer consumer) throws JMSException {
        try {
            consumer.getMessageSelector();
            return false;
        } catch (javax.jms.IllegalStateException closed) {
            return true;
        }
    }
}
