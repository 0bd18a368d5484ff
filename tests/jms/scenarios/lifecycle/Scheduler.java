package scenarios.lifecycle;

import static harness.Checks.EARLY;
import static harness.Checks.LATE;
import static harness.Checks.between;
import static harness.Checks.eq;
import static harness.Checks.fails;
import static harness.Stop.SIGKILL;
import static harness.Support.now;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_CRON;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_DELAY;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_ID;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_PERIOD;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_REPEAT;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_BROWSE;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_END_TIME;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_REMOVE;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_REMOVEALL;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_START_TIME;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_MANAGEMENT_DESTINATION;

import harness.Config;
import harness.Draft;
import harness.Scenario;
import harness.Steps;
import java.time.ZonedDateTime;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Delayed, repeated and cron messages, and their management. */
class Scheduler extends Steps {
    static final Config MAIN = Config.PLAIN.withAttributes("schedulerSupport=\"true\"");

    @Scenario
    void delayed_message_waits_and_lets_others_pass() throws Exception {
        MessageConsumer consumer = consumer(queue());
        long start = now();
        message("later").delay(2500).with("order", 7).to(queue());
        send(queue(), "now");
        eq("first", "now", text(take(consumer)));
        Message got = take(consumer);
        between("delay", 2500 - EARLY, 2500 + LATE, now() - start);
        eq(
                "text, property, job id and delay property",
                List.of("later", 7, true, false),
                Arrays.asList(
                        text(got),
                        got.getObjectProperty("order"),
                        got.propertyExists(AMQ_SCHEDULED_ID),
                        got.propertyExists(AMQ_SCHEDULED_DELAY)));
    }

    @Scenario
    void delayed_messages_arrive_in_order_of_due_time() throws Exception {
        MessageConsumer subscriber = consumer(topic());
        for (long delay : new long[] {4000, 500, 2250})
            message("" + delay).delay(delay).to(topic());
        expect(subscriber, "500", "2250", "4000");
    }

    @Scenario
    void period_and_repeat_deliver_one_more_than_repeat() throws Exception {
        MessageConsumer consumer = consumer(queue());
        long start = now();
        message("tick")
                .delay(500)
                .with(AMQ_SCHEDULED_PERIOD, 1000L)
                .with(AMQ_SCHEDULED_REPEAT, 3)
                .to(queue());
        Set<String> ids = new HashSet<>();
        for (Message tick : take(consumer, 4)) ids.add(tick.getJMSMessageID());
        between("time to the last one", 3500 - EARLY, 3500 + 2 * LATE, now() - start);
        eq("distinct message ids", 4, ids.size());
        eq("a fifth", null, consumer.receive(2000));
    }

    @Scenario
    void delay_in_a_transaction_counts_only_on_commit() throws Exception {
        Session session = session(TX);
        message("rolled back").delay(100).to(session, queue());
        session.rollback();
        long start = now();
        message("committed").delay(2000).to(session, queue());
        session.commit();
        MessageConsumer consumer = consumer(queue());
        eq("message", "committed", text(take(consumer)));
        between("delay", 2000 - EARLY, 2000 + LATE, now() - start);
        expect(consumer);
    }

    @Scenario
    void cron_job_is_listed_at_its_next_minute() throws Exception {
        ZonedDateTime due = ZonedDateTime.now().plusMinutes(20).withSecond(0).withNano(0);
        message("report")
                .with(AMQ_SCHEDULED_CRON, due.getMinute() + " * * * *")
                .with("owner", id)
                .to(queue());
        long at = due.toInstant().toEpochMilli();
        expect(jobs(at - 30_000, at + 30_000), "report");
        expect(jobs(0, at - 30_000));
        expect(queue());
    }

    @Scenario
    void scheduled_message_is_removed_through_the_management_topic() throws Exception {
        for (String text : List.of("cancelled", "kept"))
            message(text).delay(4000).with("owner", id).to(queue());
        for (Message job : expectAnyOrder(jobs(0, Long.MAX_VALUE), "cancelled", "kept")) {
            if (text(job).equals("cancelled"))
                manage(AMQ_SCHEDULER_ACTION_REMOVE)
                        .with(AMQ_SCHEDULED_ID, job.getStringProperty(AMQ_SCHEDULED_ID))
                        .to(topic(AMQ_SCHEDULER_MANAGEMENT_DESTINATION));
        }
        expect(queue(), "kept");
    }

    private Draft manage(String action) {
        return message("").with(AMQ_SCHEDULER_ACTION, action);
    }

    /** Asks for the jobs due in a window; the consumer gets those whose owner is this scenario. */
    private MessageConsumer jobs(long from, long to) throws JMSException {
        Session session = session();
        Destination replies = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(replies, "owner = '" + id + "'");
        manage(AMQ_SCHEDULER_ACTION_BROWSE)
                .with(AMQ_SCHEDULER_ACTION_START_TIME, "" + from)
                .with(AMQ_SCHEDULER_ACTION_END_TIME, "" + to)
                .replyTo(replies)
                .to(session, topic(AMQ_SCHEDULER_MANAGEMENT_DESTINATION));
        return consumer;
    }

    @Scenario(restart = SIGKILL)
    void scheduled_messages_survive_a_kill() throws Exception {
        long start = now();
        message("soon").delay(1500).to(queue());
        message("later").delay(8000).to(queue());
        restart();
        expect(queue(), "soon", "later");
        between("time to the later one", 8000 - EARLY, Long.MAX_VALUE, now() - start);
    }

    @Scenario(alone = true)
    void remove_all_cancels_the_jobs_in_a_window_or_every_job() throws Exception {
        long start = now();
        for (long minutes : new long[] {10, 20, 30})
            message("" + minutes).delay(minutes * 60_000).with("owner", id).to(queue());
        manage(AMQ_SCHEDULER_ACTION_REMOVEALL)
                .with(AMQ_SCHEDULER_ACTION_START_TIME, "" + (start + 15 * 60_000))
                .with(AMQ_SCHEDULER_ACTION_END_TIME, "" + (start + 25 * 60_000))
                .to(topic(AMQ_SCHEDULER_MANAGEMENT_DESTINATION));
        expectAnyOrder(jobs(0, Long.MAX_VALUE), "10", "30");
        manage(AMQ_SCHEDULER_ACTION_REMOVEALL).to(topic(AMQ_SCHEDULER_MANAGEMENT_DESTINATION));
        expect(jobs(0, Long.MAX_VALUE));
    }

    @Scenario
    void bad_cron_entry_fails_the_send() throws Exception {
        refused(message("bad").with(AMQ_SCHEDULED_CRON, "every day"), "every day");
    }

    @Scenario
    void delay_that_is_no_number_fails_the_send() throws Exception {
        refused(message("bad").with(AMQ_SCHEDULED_DELAY, "soon"), "soon");
    }

    @Scenario
    void repeat_above_the_limit_fails_the_send() throws Exception {
        refused(message("bad").with(AMQ_SCHEDULED_PERIOD, 100L).with(AMQ_SCHEDULED_REPEAT, 1001), "repeat");
    }

    private void refused(Draft bad, String cause) throws JMSException {
        // ActiveMQ passes some of these on as unchecked exceptions.
        String why = fails(Exception.class, () -> bad.to(queue())).getMessage();
        eq(cause + " named in " + why, true, why.toLowerCase().contains(cause));
        message("good").with(AMQ_SCHEDULED_DELAY, "100").to(queue());
        expect(queue(), "good");
    }
}
