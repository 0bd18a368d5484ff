package harness;

import java.nio.file.Path;

/** What the run script was asked for, and where it put things. */
final class Options {
    /** The broker's name when it is real ActiveMQ; any other name is the path of a ringmq binary. */
    static final String ACTIVEMQ = "activemq";

    static final String BROKER = System.getProperty("suite.broker");
    static final Runtime.Version CLIENT = Runtime.Version.parse(System.getProperty("suite.client"));
    /** Empty to leave the choice to ringmq. */
    static final String SHARDS = System.getProperty("suite.shards");

    static final boolean DEBUG = Boolean.getBoolean("suite.debug");
    static final Path CLASSES = Path.of(System.getProperty("suite.classes"));
    static final String ACTIVEMQ_JARS = System.getProperty("suite.activemqJars");

    private Options() {}
}
