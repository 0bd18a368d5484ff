package harness;

import static harness.Support.now;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Runs the selected scenarios, one broker at a time. Started by the run script. */
public final class Main {
    private static final int SCENARIOS_AT_ONCE = 10;

    private final Report report = new Report();

    private Main() {}

    /** Arguments: "run" or "list", then groups and scenarios; none means all. */
    public static void main(String[] args) throws Exception {
        List<String> selection = List.of(args).subList(1, args.length);
        List<Case> cases = select(Case.discover(), selection);
        if (args[0].equals("list")) {
            cases.forEach(scenario -> System.out.println(scenario.name()));
        } else {
            System.exit(new Main().runAll(cases, !selection.isEmpty()));
        }
    }

    private static List<Case> select(List<Case> all, List<String> selection) {
        for (String wanted : selection) {
            if (all.stream().noneMatch(scenario -> scenario.matches(wanted))) {
                System.err.println("tests/jms/run: no group or scenario named " + wanted + "; try --list");
                System.exit(2);
            }
        }
        return all.stream()
                .filter(scenario -> selection.isEmpty() || selection.stream().anyMatch(scenario::matches))
                .toList();
    }

    private int runAll(List<Case> cases, boolean named) throws IOException, InterruptedException {
        Map<Object, List<Case>> byBroker = new LinkedHashMap<>();
        for (Case scenario : cases) {
            scenario.obstacle(named)
                    .ifPresentOrElse(reason -> report.skip(scenario, reason), () -> byBroker.computeIfAbsent(
                                    scenario.brokerKey(), key -> new ArrayList<>())
                            .add(scenario));
        }
        for (List<Case> sharing : byBroker.values()) runOnOneBroker(sharing);
        return report.finish();
    }

    private void runOnOneBroker(List<Case> cases) throws IOException, InterruptedException {
        try (Broker broker = new Broker(Options.BROKER, cases.get(0).config())) {
            for (Stop signal : Stop.values()) {
                List<Case> wave = cases.stream()
                        .filter(scenario -> scenario.options().restart() == signal)
                        .toList();
                if (!wave.isEmpty()) runTogether(wave, broker, signal);
            }
            broker.expectRunning();
        } catch (AssertionError ended) {
            report.fail("the broker of " + cases.get(0).name(), ended);
        }
    }

    private void runTogether(List<Case> cases, Broker broker, Stop signal) throws InterruptedException {
        SharedRestart restart = new SharedRestart(broker, signal, cases.size());
        // A restart waits for every scenario that shares it, so none of those may wait for a thread.
        ExecutorService pool = Executors.newFixedThreadPool(signal == Stop.NEVER ? SCENARIOS_AT_ONCE : cases.size());
        pool.invokeAll(cases.stream()
                .map(scenario -> Executors.callable(() -> runOne(scenario, broker, restart)))
                .toList());
        pool.shutdown();
    }

    private void runOne(Case scenario, Broker broker, SharedRestart restart) {
        long start = now();
        try {
            scenario.run(broker, restart);
            report.pass(scenario, now() - start);
        } catch (Throwable failure) {
            report.fail(scenario.name(), failure);
        }
    }
}
