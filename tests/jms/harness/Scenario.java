package harness;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Marks a method of a {@link Steps} subclass as a scenario. Its name is the method's, with hyphens for underscores. */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Scenario {
    /** The static {@link Config} field to run against. A class without a MAIN gets {@link Config#PLAIN}. */
    String broker() default "MAIN";

    /** How {@link Fixture#restart} stops the broker. Scenarios that name the same way share each restart. */
    Stop restart() default Stop.NEVER;

    /** Whether it needs a broker to itself, because it sees or changes the whole of it. */
    boolean alone() default false;

    /** Seconds allowed, not counting time spent in {@link Fixture#restart}. */
    int timeout() default 30;
}
