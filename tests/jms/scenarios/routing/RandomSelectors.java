package scenarios.routing;

import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Seeded selectors, and properties for them to look at. Values come from small pools, so that they often meet.
 *
 * <p>It steers around the differences from ActiveMQ that docs/selectors.md lists. Each comment that starts with
 * "Differs" names one.
 */
final class RandomSelectors {
    private static final String[] STRINGS = {
        "",
        "a",
        "A",
        "ab",
        "aab",
        "a_b",
        "a%b",
        "a!b",
        "a.b",
        "a\nb",
        "O'Neil",
        "北京",
        "a😀b",
        "\uffee",
        "1",
        "2",
        "+2",
        "2.5",
        " 2.5d",
        "3000000000",
        "true",
        "TRUE",
        "NaN"
    };

    private final Random random;
    private boolean convertsStrings;

    RandomSelectors(long seed) {
        random = new Random(seed);
    }

    /** Only `words` is always there, and `any` varies in type. */
    Map<String, Object> properties() {
        Map<String, Object> properties = new TreeMap<>();
        properties.put("int8", pick((byte) 0, (byte) 1, (byte) 2, Byte.MIN_VALUE));
        properties.put("int16", pick((short) 0, (short) -1, (short) 2, Short.MAX_VALUE));
        properties.put("int32", pick(0, 1, 2, -4, 7, 16_777_217, Integer.MAX_VALUE, Integer.MIN_VALUE));
        properties.put("int64", pick(0L, 1L, 2L, -7L, 3_000_000_000L, Long.MAX_VALUE, Long.MIN_VALUE));
        properties.put("float32", pick(0f, 0.1f, 2f, -2.5f, 16_777_216f, Float.NaN));
        properties.put("float64", pick(0d, 0.1, 1d, 2.5, -4d, 3e9, 1.5e-4, Double.NaN, Double.POSITIVE_INFINITY));
        for (String header : List.of("JMSType", "JMSCorrelationID", "JMSXGroupID"))
            properties.put(header, pick(STRINGS));
        // Differs: an emoji in a property.
        for (String name : List.of("text", "Text"))
            properties.put(name, pick(STRINGS).replace("😀", "c"));
        properties.put("flag", random.nextBoolean());
        properties.put("$other_flag", random.nextBoolean());
        properties.put("any", this.<Object>pick(1, 2L, 2.5, "1", "a", "true", true, false));
        properties.keySet().removeIf(name -> random.nextInt(5) == 0);
        properties.put("words", several(4, pick(",", ", "), () -> pick("", "a", "ab", "1", "北京")));
        return properties;
    }

    int priority() {
        return random.nextInt(10);
    }

    boolean isPersistent() {
        return random.nextInt(4) == 0;
    }

    /** A selector that also matches whatever `escapeHatch` does. */
    String selector(String escapeHatch) {
        convertsStrings = random.nextInt(5) == 0;
        // ActiveMQ caches a selector under the text after the prefix; the space keeps that apart from a plain one.
        return (convertsStrings ? "convert_string_expressions: " : "") + escapeHatch + " OR " + condition(2);
    }

    private String condition(int depth) {
        return switch (depth == 0 ? 0 : random.nextInt(6)) {
            case 0, 1 -> predicate();
            case 2 -> condition(depth - 1) + keyword("AND") + condition(depth - 1);
            case 3 -> condition(depth - 1) + keyword("OR") + condition(depth - 1);
                // Differs: NOT before a comparison without parentheses.
            case 4 -> keyword("NOT") + "(" + condition(depth - 1) + ")";
            default -> "(" + condition(depth - 1) + ")" + pick("", "", " IS NULL", " = flag", " <> TRUE");
        };
    }

    private String predicate() {
        String not = random.nextBoolean() ? keyword("NOT") : "";
        return switch (random.nextInt(12)) {
            case 0, 1 -> leftNumber() + comparison() + number();
            case 2 -> leftNumber() + not + keyword("BETWEEN") + number() + keyword("AND") + number();
            case 3 -> string() + pick(" = ", " <> ") + string();
            case 4 -> name() + comparison() + pick("int32", "int64", "float64", stringName(), "any");
            case 5 -> name() + pick(" = ", " <> ") + pick(quoted(pick(STRINGS)), numberLiteral(), "TRUE", "flag");
            case 6 -> name() + not + keyword("IN") + "(" + several(7, ", ", () -> quoted(pick(STRINGS))) + ")";
            case 7 -> pick(name(), string()) + not + keyword("LIKE") + likePattern();
            case 8 -> pick(name(), number(), "flag") + keyword("IS") + not + keyword("NULL");
            case 9 -> not + pick("flag", "$other_flag", "any", "text", "missing", "JMSRedelivered", "(NULL OR false)");
            case 10 -> "REGEX(" + regex() + ", " + pick(name(), "flag", "(" + string() + ")") + ")";
            default -> inList();
        };
    }

    private String inList() {
        // Differs: INLIST between numbers of different types, and functions given a null.
        String list = pick(
                "MAKELIST(" + several(4, ", ", () -> pick(quoted(pick(STRINGS)), "1", "2", "-4", "TRUE")) + ")",
                "SPLIT(words, " + pick("','", "',\\s*'", regex()) + pick("", ", 2", ", -1", ", 0") + ")");
        return "INLIST(" + list + ", " + pick(stringName(), "int32", "flag", "'a'", "''") + ")";
    }

    /** Differs: with the prefix, ActiveMQ fails on a boolean to the left of a string, which `any` could be. */
    private String name() {
        return pick(
                stringName(), stringName(), "int32", "int64", "float64", "missing", convertsStrings ? "text" : "any");
    }

    /** Differs: a byte, short or float to the right of a wider type, and a byte or short meeting a string. */
    private String leftNumber() {
        return pick(number(), number(), "float32", pick("int8", "int16"));
    }

    private String number() {
        return switch (random.nextInt(3)) {
            case 0 -> numberLiteral();
            case 1 -> numberName();
                // Differs: minus zero. Adding zero turns it into zero.
            default -> arithmetic(2) + " + 0";
        };
    }

    /** Differs: arithmetic on what is not a number, and negating a byte or short. */
    private String arithmetic(int depth) {
        return switch (random.nextInt(depth == 0 ? 3 : 7)) {
            case 0 -> pick("", "", "-", "+") + numberLiteral();
            case 1 -> pick("", "", "-") + pick(numberName(), "float32");
            case 2 -> pick("int8", "int16", "-text", "missing");
            case 3 -> "(" + arithmetic(depth - 1) + ")";
            default -> arithmetic(depth - 1) + pick(" + ", " - ", " * ", " / ", " % ") + arithmetic(depth - 1);
        };
    }

    private String numberName() {
        return pick("int32", "int64", "float64", "JMSPriority", pick("JMSXDeliveryCount", "JMSExpiration"));
    }

    /** Differs: L after a number that fits an int. */
    private String numberLiteral() {
        return pick(
                pick("0", "1", "2", "7", "4"),
                pick("0x7FFFFFFF", "07", "16777217", "2147483648", "3000000000L", "9223372036854775807"),
                pick("0.1", "2.", ".25e1", "3E9", "15e-5"));
    }

    private String string() {
        return switch (random.nextInt(6)) {
            case 0, 1 -> quoted(pick(STRINGS));
            case 2, 3 -> stringName();
            case 4 -> pick("''", "'a'", "text") + " + " + pick("'b'", "Text", "any", "int8", "float32", "float64");
            default -> "REPLACE(words, " + regex() + ", " + pick("''", "'a'", "'$0b'", "'\\$'") + ")";
        };
    }

    private String stringName() {
        return pick("text", "Text", pick("JMSType", "JMSCorrelationID", "JMSXGroupID", "JMSDeliveryMode"));
    }

    private String likePattern() {
        String pattern = several(4, "", () -> pick("%", "%", "%", "_", "_", "a", "b", "!", ".", "京", "'", "NON"));
        return quoted(pattern) + pick("", "", keyword("ESCAPE") + pick("'!'", "'a'", "'%'"));
    }

    /** Differs: look-around, back-references, possessive repeats, and `$` before a final line break. */
    private String regex() {
        Supplier<String> atom =
                () -> pick("a", "b", ".", ",", "\\d", "\\w", "\\W", "\\s", "[^a]", "(a|1)", "\\p{L}", "\\.");
        String body = several(2, "", () -> atom.get() + pick("", "", "*", "+", "?", "{2}", "+?"));
        return quoted(pick("", "", "^", "(?i)") + body + pick("", "", "$"));
    }

    private String comparison() {
        return pick(" = ", " <> ", " < ", " <= ", " > ", " >= ");
    }

    private String keyword(String word) {
        return pick(" ", " ", " ", "\t", "/* a */", " -- a\n") + pick(word, word.toLowerCase()) + " ";
    }

    private static String quoted(String text) {
        return "'" + text.replace("'", "''") + "'";
    }

    private String several(int countMax, String separator, Supplier<String> item) {
        return Stream.generate(item).limit(1 + random.nextInt(countMax)).collect(Collectors.joining(separator));
    }

    @SafeVarargs
    private <T> T pick(T... choices) {
        return choices[random.nextInt(choices.length)];
    }
}
