package scenarios.lifecycle;

import static harness.Checks.LATE;
import static harness.Checks.between;
import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Support.now;
import static harness.Support.numbers;
import static harness.Support.sleep;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Idle destinations and abandoned subscriptions go away. */
class CleanUp extends Steps {
    static final Config MAIN = Config.PLAIN
            .withAttributes("""
                schedulePeriodForDestinationPurge="250"
                offlineDurableSubscriberTimeout="3000" offlineDurableSubscriberTaskSchedule="250"
                """)
            .withPolicies("""
                <policyEntry queue="gc.>" gcInactiveDestinations="true" inactiveTimeoutBeforeGC="1500"/>
                <policyEntry topic="gc.>" gcInactiveDestinations="true" inactiveTimoutBeforeGC="1500"/>
                """)
            .withStatistics();

    @Scenario
    void idle_queue_is_removed_once_empty_and_unused() throws Exception {
        send(queue("gc.%"), numbers(5));
        sleep(2500);
        expectCounters(queue("gc.%"), "size=5 consumerCount=0");
        Session session = session();
        take(session.createConsumer(queue("gc.%")), 5);
        sleep(2500);
        expectCounters(queue("gc.%"), "size=0 consumerCount=1 enqueueCount=5 dequeueCount=5");
        long start = now();
        disconnect(session);
        eventually("queue exists", false, () -> exists(queue("gc.%")));
        between("idle time", 1200, 1500 + LATE, now() - start);
    }

    @Scenario
    void idle_topic_is_removed_under_the_old_attribute_spelling() throws Exception {
        send(topic("gc.%"), "a");
        send(topic(), "a");
        eq("topic exists", true, exists(topic("gc.%")));
        eventually("topic exists", false, () -> exists(topic("gc.%")));
        eq("topic without the policy exists", true, exists(topic()));
    }

    @Scenario
    void offline_durable_subscription_times_out_and_the_topic_stays() throws Exception {
        Session session = identified(AUTO);
        MessageConsumer online = session.createDurableSubscriber(topic(), "online");
        session.createDurableSubscriber(topic(), "offline").close();
        send(topic(), "a");
        expectCounters(topic(), "consumerCount=2");
        expectCounters(topic(), "consumerCount=1 enqueueCount=1");
        expect(online, "a");
        expect(session.createDurableSubscriber(topic(), "offline"));
    }
}
