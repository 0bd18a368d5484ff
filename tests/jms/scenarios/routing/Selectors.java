package scenarios.routing;

import static harness.Checks.QUIET;
import static harness.Checks.eventually;
import static harness.Support.numbers;
import static harness.Support.sleep;
import static harness.Support.sorted;

import harness.Scenario;
import harness.Steps;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.jms.Session;

/** The selector language. A table maps each selector to the names of the orders it picks. */
class Selectors extends Steps {
    @Scenario
    void selector_comparisons_and_arithmetic() throws Exception {
        selects(Map.of(
                "qty = 5",
                "b",
                "qty <> 5",
                "ac",
                "qty * price > 90",
                "bc",
                "price BETWEEN 1.5 AND 20",
                "ab",
                "qty NOT BETWEEN 2 AND 9",
                "ac",
                "-qty + 2 * 3 = 1",
                "b",
                "price / 2 = 10",
                "b",
                "qty = 5.0",
                "b"));
    }

    @Scenario
    void selector_strings() throws Exception {
        selects(Map.of(
                "city = '北京'",
                "a",
                "city IN ('北京', 'O''Fallon')",
                "ab",
                "city NOT IN ('北京')",
                "bc",
                "city LIKE '北_'",
                "a",
                "city LIKE '%on'",
                "b",
                "city LIKE '%!%%' ESCAPE '!'",
                "c",
                "city not like 'O%'",
                "ac",
                "city = 'o''fallon'",
                ""));
    }

    @Scenario
    void selector_logic_with_missing_properties() throws Exception {
        selects(Map.of(
                "rush",
                "a",
                "NOT rush",
                "b",
                "rush IS NULL",
                "cd",
                "qty IS NOT NULL AND (rush = FALSE OR price > 50)",
                "bc",
                "rush OR qty > 9",
                "ac",
                "NOT (qty > 1)",
                "a",
                "qty = '5'",
                ""));
    }

    @Scenario
    void selector_on_headers() throws Exception {
        selects(Map.of(
                "JMSPriority > 4",
                "a",
                "JMSType = 'refund'",
                "b",
                "JMSCorrelationID = 'c-3'",
                "c",
                "JMSDeliveryMode = 'NON_PERSISTENT'",
                "d",
                "JMSTimestamp > 0",
                "abcd"));
    }

    private void selects(Map<String, String> table) throws Exception {
        Session session = session();
        Map<String, List<String>> got = new HashMap<>();
        for (String selector : table.keySet()) got.put(selector, listen(session.createConsumer(topic(), selector)));
        message("a")
                .with("qty", 1)
                .with("price", 1.5)
                .with("city", "北京")
                .with("rush", true)
                .priority(9)
                .to(topic());
        message("b")
                .with("qty", 5L)
                .with("price", 20)
                .with("city", "O'Fallon")
                .with("rush", false)
                .with("JMSType", "refund")
                .to(topic());
        message("c")
                .with("qty", 10)
                .with("price", 99.5f)
                .with("city", "100% town")
                .with("JMSCorrelationID", "c-3")
                .to(topic());
        message("d").nonPersistent().to(topic());
        sleep(QUIET);
        for (String selector : table.keySet())
            eventually("matches of " + selector, table.get(selector), () -> String.join("", sorted(got.get(selector))));
    }

    @Scenario
    void selectors_split_a_queue_and_leave_the_rest() throws Exception {
        for (String n : numbers(9))
            message(n).with("lane", Integer.parseInt(n) % 3).to(queue());
        expect(consumer(queue(), "lane = 1"), "1", "4", "7");
        expect(consumer(queue(), "lane = 2"), "2", "5", "8");
        expect(queue(), "0", "3", "6");
    }

    @Scenario
    void selector_regex_and_inlist_functions() throws Exception {
        selects(Map.of(
                "REGEX('^O.*n$', city)",
                "b",
                "REGEX('[0-9]+%', city)",
                "c",
                "qty > 1 AND REGEX('o', city)",
                "bc",
                "city IS NOT NULL AND INLIST(MAKELIST('北京', '100% town'), city)",
                "ac",
                "city IS NOT NULL AND INLIST(SPLIT(city, ' '), 'town')",
                "c"));
    }
}
