package harness;

import java.io.IOException;
import java.util.concurrent.Phaser;

/** Lets scenarios share a restart: it happens once each of them has either asked for it or ended. */
final class SharedRestart extends Phaser {
    private final Broker broker;
    private final Stop signal;
    private volatile Throwable failure;

    SharedRestart(Broker broker, Stop signal, int scenarios) {
        super(scenarios);
        this.broker = broker;
        this.signal = signal;
    }

    /** Returns when the broker has been stopped and accepts connections again. */
    void await() {
        if (signal == Stop.NEVER) throw new AssertionError("expected @Scenario(restart = ...) before a restart()");
        arriveAndAwaitAdvance();
        if (failure != null) throw new AssertionError("restarting with " + signal + ": " + failure.getMessage());
    }

    @Override
    protected boolean onAdvance(int phase, int remaining) {
        if (remaining == 0) return true;
        try {
            broker.restart(signal);
        } catch (IOException | InterruptedException | AssertionError e) {
            failure = e;
        }
        return false;
    }
}
