package harness;

import static harness.Support.spawn;

import java.io.IOException;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;

/** A scenario that was found in the compiled classes. Its group is the folder it lies in. */
record Case(Method method, Scenario options, Config config) {
    /** Every scenario, sorted by name. */
    static List<Case> discover() throws IOException, ReflectiveOperationException {
        Map<String, Case> byId = new HashMap<>();
        for (String className : classNames()) {
            Class<?> type = Class.forName(className, false, Case.class.getClassLoader());
            for (Method method : type.getDeclaredMethods()) {
                Scenario options = method.getAnnotation(Scenario.class);
                if (options == null) continue;
                // The name keeps a scenario's destinations apart from all others on a shared broker.
                if (byId.put(method.getName(), new Case(method, options, config(type, options.broker()))) != null) {
                    throw new IllegalArgumentException("two scenarios are named " + method.getName());
                }
            }
        }
        return byId.values().stream().sorted(Comparator.comparing(Case::name)).toList();
    }

    private static List<String> classNames() throws IOException {
        try (Stream<Path> files = Files.walk(Options.CLASSES.resolve("scenarios"))) {
            return files.map(file -> Options.CLASSES.relativize(file).toString())
                    .filter(file -> file.endsWith(".class") && !file.contains("$"))
                    .map(file -> file.replace(".class", "").replace('/', '.'))
                    .toList();
        }
    }

    private static Config config(Class<?> type, String fieldName) throws ReflectiveOperationException {
        try {
            Field field = type.getDeclaredField(fieldName);
            field.setAccessible(true);
            return (Config) field.get(null);
        } catch (NoSuchFieldException missing) {
            if (fieldName.equals("MAIN")) return Config.PLAIN;
            throw missing;
        }
    }

    String group() {
        return method.getDeclaringClass().getPackageName().replace("scenarios.", "");
    }

    String name() {
        return group() + "/" + method.getName().replace('_', '-');
    }

    boolean matches(String wanted) {
        return wanted.equals(group()) || wanted.equals(name());
    }

    /** Cases with equal keys run against the same broker. */
    Object brokerKey() {
        return options.alone() ? method : config;
    }

    /** Why this run cannot do the case, if it cannot. */
    Optional<String> obstacle(boolean named) {
        Needs needs = method.getAnnotation(Needs.class);
        if (needs != null && Options.CLIENT.compareTo(Runtime.Version.parse(needs.client())) < 0) {
            return Optional.of("needs client " + needs.client() + ": " + needs.because());
        }
        if (!named && group().equals("beyond") && Options.BROKER.equals(Options.ACTIVEMQ)) {
            return Optional.of("ActiveMQ is known to fail it; name it to run it");
        }
        return Optional.empty();
    }

    /** Runs the scenario on a thread of its own, so that a hang ends at the timeout. */
    void run(Broker broker, SharedRestart restart) throws Exception {
        Constructor<?> constructor = method.getDeclaringClass().getDeclaredConstructor();
        AccessibleObject.setAccessible(new AccessibleObject[] {constructor, method}, true);
        Fixture fixture = (Fixture) constructor.newInstance();
        fixture.bind(method.getName(), broker, restart);
        try {
            broker.start();
            await(spawn(() -> method.invoke(fixture)), fixture);
        } finally {
            fixture.release();
        }
    }

    private void await(Future<?> body, Fixture fixture) throws InterruptedException, ExecutionException {
        final long stepMillis = 100;
        for (long leftMillis = options.timeout() * 1000L; leftMillis > 0; ) {
            try {
                body.get(stepMillis, TimeUnit.MILLISECONDS);
                return;
            } catch (TimeoutException stillRunning) {
                if (!fixture.restarting) leftMillis -= stepMillis;
            }
        }
        body.cancel(true);
        throw new AssertionError("expected an end within " + options.timeout() + " s, got a hang");
    }
}
