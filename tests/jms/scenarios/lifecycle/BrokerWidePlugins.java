package scenarios.lifecycle;

import static harness.Checks.eq;
import static harness.Support.numbers;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import javax.jms.Message;
import javax.jms.MessageConsumer;

/** Plugins that act on every message of the broker. */
class BrokerWidePlugins extends Steps {
    static final Config MAIN = Config.PLAIN
            .withPolicies("""
                <policyEntry queue=">" expireMessagesPeriod="250"/>
                """)
            .withPlugins("""
                <timeStampingBrokerPlugin ttlCeiling="60000" zeroExpirationOverride="2500"/>
                <discardingDLQBrokerPlugin dropAll="true" dropTemporaryTopics="true" dropTemporaryQueues="true"/>
                """);

    @Scenario
    void time_stamping_caps_and_supplies_the_time_to_live() throws Exception {
        MessageConsumer consumer = consumer(queue());
        for (long[] ttl : new long[][] {{0, 2500}, {30_000, 30_000}, {86_400_000, 60_000}}) {
            message("").ttl(ttl[0]).to(queue());
            Message got = take(consumer);
            eq("time to live when asking for " + ttl[0], ttl[1], got.getJMSExpiration() - got.getJMSTimestamp());
        }
    }

    @Scenario
    void time_stamping_clears_a_backlog() throws Exception {
        send(queue(), numbers(5));
        expectCounters(queue(), "size=0 enqueueCount=5 expiredCount=5");
        expect(queue());
    }

    @Scenario
    void discarding_plugin_drops_all() throws Exception {
        message("bad").ttl(30_000).to(queue());
        poison(queue());
        message("stale").ttl(300).to(queue());
        expectCounters(queue(), "size=0 expiredCount=1");
        expect(DLQ);
    }
}
