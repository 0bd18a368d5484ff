package harness;

import static harness.Support.now;

import harness.Support.Action;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;

/** Assertions. Each failure reads "expected X, got Y". */
public final class Checks {
    /** Milliseconds to wait for something that should happen. */
    public static final long WAIT = 10_000;

    /** Milliseconds to watch for something that should not happen. */
    public static final long QUIET = 400;

    /** Milliseconds by which a timer may be early, through rounding. */
    public static final long EARLY = 20;

    /** Milliseconds by which a timer may be late, on a busy machine. */
    public static final long LATE = 3000;

    private Checks() {}

    public static void eq(String what, Object expected, Object got) {
        if (Objects.deepEquals(expected, got)) return;
        String detail = "";
        if (expected instanceof List<?> a && got instanceof List<?> b && Math.max(a.size(), b.size()) > 12) {
            int at = Arrays.mismatch(a.toArray(), b.toArray());
            detail = " (" + a.size() + " against " + b.size() + " items, first difference at " + at + ")";
        }
        throw new AssertionError("expected " + what + " " + show(expected) + ", got " + show(got) + detail);
    }

    public static void between(String what, long low, long high, long got) {
        if (got < low || got > high)
            throw new AssertionError("expected " + what + " in " + low + ".." + high + ", got " + got);
    }

    public static void eventually(String what, Object expected, Callable<?> probe) throws Exception {
        long deadline = now() + WAIT;
        Object got;
        while (!Objects.deepEquals(expected, got = probe.call()) && now() < deadline) Thread.sleep(100);
        eq(what, expected, got);
    }

    /** A list that a listener fills becomes exactly the expected one, and stays so. */
    public static void settles(List<String> expected, List<String> filling) throws Exception {
        eventually("messages", expected, () -> new ArrayList<>(filling));
        Thread.sleep(QUIET);
        eq("messages", expected, new ArrayList<>(filling));
    }

    public static <T extends Exception> T fails(Class<T> type, Action action) {
        try {
            action.run();
        } catch (Exception e) {
            if (type.isInstance(e)) return type.cast(e);
            throw new AssertionError("expected " + type.getSimpleName() + ", got " + e);
        }
        throw new AssertionError("expected " + type.getSimpleName() + ", got success");
    }

    static String shorten(String text, int limit) {
        return text.length() <= limit ? text : text.substring(0, limit) + "...";
    }

    private static String show(Object value) {
        return shorten(
                value instanceof byte[] b ? b.length + " bytes #" + Arrays.hashCode(b) : String.valueOf(value), 200);
    }
}
