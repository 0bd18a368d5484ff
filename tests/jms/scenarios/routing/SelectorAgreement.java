package scenarios.routing;

import static harness.Checks.between;

import harness.Config;
import harness.Needs;
import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/** The same random selectors and messages go to the broker under test and to real ActiveMQ. */
class SelectorAgreement extends Steps {
    private static final int SEEDS = 10;
    private static final int SELECTORS_PER_SEED = 200;
    private static final int MESSAGES_PER_SEED = 25;

    /** Every selector matches the message with this property, so a consumer knows when it has had them all. */
    private static final String LAST = "last";

    private record Sample(Map<String, Object> properties, int priority, boolean isPersistent) {}

    @Scenario(timeout = 180)
    @Needs(client = "5.19", because = "older clients refuse parts of the selector language themselves")
    void random_selectors_match_what_they_match_in_activemq() throws Exception {
        Connection activeMq =
                open(new ActiveMQConnectionFactory(reference(Config.PLAIN).url("")));
        Connection tested = connect("");
        for (int seed = 0; seed < SEEDS; seed++) compare(seed, activeMq, tested);
    }

    private void compare(int seed, Connection activeMq, Connection tested) throws JMSException {
        RandomSelectors random = new RandomSelectors(seed);
        List<String> selectors = Stream.generate(() -> random.selector(LAST))
                .limit(SELECTORS_PER_SEED)
                .toList();
        List<Sample> samples = Stream.generate(
                        () -> new Sample(random.properties(), random.priority(), random.isPersistent()))
                .limit(MESSAGES_PER_SEED)
                .toList();
        List<BitSet> expected = matches(activeMq, selectors, samples);
        List<BitSet> got = matches(tested, selectors, samples);

        for (int selector = 0; selector < selectors.size(); selector++) {
            for (int sample = 0; sample < samples.size(); sample++) {
                boolean shouldMatch = expected.get(selector).get(sample);
                if (shouldMatch == got.get(selector).get(sample)) continue;
                throw new AssertionError("expected %s of <%s> with %s (seed %d), got the opposite"
                        .formatted(
                                shouldMatch ? "a match" : "no match",
                                selectors.get(selector),
                                samples.get(sample),
                                seed));
            }
        }
        // Selectors that matched nothing, or everything, would agree without showing anything.
        int matchCount = expected.stream().mapToInt(BitSet::cardinality).sum();
        between("the percentage of matches", 20, 80, 100 * matchCount / (selectors.size() * samples.size()));
    }

    /** For each selector, the numbers of the samples that its subscriber gets. */
    private List<BitSet> matches(Connection connection, List<String> selectors, List<Sample> samples)
            throws JMSException {
        Session session = session(connection, AUTO);
        List<MessageConsumer> subscribers = new ArrayList<>();
        for (String selector : selectors) subscribers.add(session.createConsumer(topic(), selector));
        publish(session, samples);

        List<BitSet> matches = new ArrayList<>();
        for (MessageConsumer subscriber : subscribers) {
            BitSet numbers = new BitSet();
            for (Message message; !(message = take(subscriber)).propertyExists(LAST); ) {
                numbers.set(Integer.parseInt(text(message)));
            }
            matches.add(numbers);
        }
        session.close();
        return matches;
    }

    private void publish(Session session, List<Sample> samples) throws JMSException {
        MessageProducer producer = session.createProducer(topic());
        for (int number = 0; number < samples.size(); number++) {
            Sample sample = samples.get(number);
            Message message = session.createTextMessage(Integer.toString(number));
            // The client sets a header when it is given a property of that name.
            for (Map.Entry<String, Object> property : sample.properties().entrySet()) {
                message.setObjectProperty(property.getKey(), property.getValue());
            }
            int mode = sample.isPersistent() ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
            producer.send(message, mode, sample.priority(), Message.DEFAULT_TIME_TO_LIVE);
        }
        Message last = session.createMessage();
        last.setBooleanProperty(LAST, true);
        // Lowest in priority, so that a client that sorts by priority still hands it over last.
        producer.send(last, DeliveryMode.PERSISTENT, 0, Message.DEFAULT_TIME_TO_LIVE);
    }
}
