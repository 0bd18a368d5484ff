package scenarios.slow;

import static harness.Checks.eq;
import static harness.Stop.SIGKILL;
import static harness.Support.now;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.time.Instant;
import java.time.ZoneId;
import javax.jms.MessageConsumer;
import org.apache.activemq.ScheduledMessage;

/** Cron cannot fire more often than once a minute, so this waits for the clock. */
class Cron extends Steps {
    static final Config MAIN = Config.PLAIN.withAttributes("schedulerSupport=\"true\"");

    @Scenario(restart = SIGKILL, timeout = 90)
    void cron_fires_on_the_minute_after_a_kill() throws Exception {
        long due = (now() + 15_000) / 60_000 * 60_000 + 60_000;
        int minute = Instant.ofEpochMilli(due).atZone(ZoneId.systemDefault()).getMinute();
        message("report")
                .with(ScheduledMessage.AMQ_SCHEDULED_CRON, minute + " * * * *")
                .to(queue());
        restart();
        MessageConsumer consumer = consumer(queue());
        eq("an early delivery", null, consumer.receive(Math.max(1, due - 1000 - now())));
        expect(consumer, "report");
    }
}
