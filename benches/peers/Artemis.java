import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.artemis.nativo.jlibaio.LibaioContext;

/** Runs Artemis from the broker.xml that its argument names. Without one, prints the best journal that loads. */
public final class Artemis {
    private Artemis() {}

    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 0) {
            System.out.println(LibaioContext.isLoaded() ? "ASYNCIO" : "NIO");
            return;
        }
        new EmbeddedActiveMQ().setConfigResourcePath("file:" + arguments[0]).start();
        Thread.currentThread().join();
    }
}
