package harness;

import static harness.Checks.shorten;

import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.concurrent.ExecutionException;

/** Prints a line for each scenario as it ends, and keeps the totals. */
final class Report {
    private int passed;
    private int failed;
    private int skipped;

    synchronized void pass(Case scenario, long elapsedMillis) {
        passed++;
        System.out.println("pass " + scenario.name() + (Options.DEBUG ? " (" + elapsedMillis + " ms)" : ""));
    }

    synchronized void skip(Case scenario, String reason) {
        skipped++;
        System.out.println("skip " + scenario.name() + ": " + reason);
    }

    synchronized void fail(String name, Throwable failure) {
        failed++;
        while (failure instanceof ExecutionException || failure instanceof InvocationTargetException) {
            failure = failure.getCause();
        }
        String why = failure instanceof AssertionError ? failure.getMessage() : "expected no error, got " + failure;
        System.out.println(
                "FAIL " + name + ": " + shorten(why.replaceAll("[\\s\\p{Cntrl}]+", " "), 1000) + where(failure));
        if (Options.DEBUG) failure.printStackTrace();
    }

    /** Prints the totals and returns the exit status. */
    synchronized int finish() {
        System.out.println(
                passed + " passed, " + failed + " failed" + (skipped == 0 ? "" : ", " + skipped + " skipped"));
        return failed == 0 ? 0 : 1;
    }

    /** The outermost line of a scenario on the failure's stack. */
    private static String where(Throwable failure) {
        return Arrays.stream(failure.getStackTrace())
                .filter(frame -> frame.getClassName().startsWith("scenarios."))
                .reduce((inner, outer) -> outer)
                .map(frame -> " [" + frame.getFileName() + ":" + frame.getLineNumber() + "]")
                .orElse("");
    }
}
