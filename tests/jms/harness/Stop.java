package harness;

/** The signal that stops a broker in the middle of a scenario. */
public enum Stop {
    NEVER,
    SIGKILL,
    SIGTERM
}
