package harness;

/** One activemq.xml: attributes of the broker element, elements inside it, and options of its connector. */
public record Config(String attributes, String body, String connectorOptions) {
    /** No plugins and no policies. Other configurations start from this one. */
    public static final Config PLAIN = new Config("", "", "");

    private static final String LIMITS = """
            <systemUsage><systemUsage>
              <memoryUsage><memoryUsage limit="128 mb"/></memoryUsage>
              <storeUsage><storeUsage limit="512 mb"/></storeUsage>
              <tempUsage><tempUsage limit="128 mb"/></tempUsage>
            </systemUsage></systemUsage>
            """;

    public Config withAttributes(String more) {
        return new Config(attributes + " " + more, body, connectorOptions);
    }

    public Config withConnectorOptions(String options) {
        return new Config(attributes, body, options);
    }

    public Config withElements(String elements) {
        return new Config(attributes, body + elements + "\n", connectorOptions);
    }

    public Config withPolicies(String entries) {
        return withElements("<destinationPolicy><policyMap><policyEntries>\n" + entries
                + "</policyEntries></policyMap></destinationPolicy>");
    }

    public Config withVirtualDestinations(String entries) {
        return withElements("<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>\n" + entries
                + "</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>");
    }

    /** Adds the given plugins, and the statistics plugin through which scenarios read counters. */
    public Config withPlugins(String plugins) {
        return withElements("<plugins>\n" + plugins + "<statisticsBrokerPlugin/></plugins>");
    }

    public Config withStatistics() {
        return withPlugins("");
    }

    String xml(String url) {
        return """
                <?xml version="1.0" encoding="UTF-8"?>
                <beans xmlns="http://www.springframework.org/schema/beans"
                       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
                       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
                                           http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
                <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer"/>
                <broker xmlns="http://activemq.apache.org/schema/core" brokerName="localhost"
                        dataDirectory="${activemq.data}" %s>
                %s
                <persistenceAdapter><kahaDB directory="${activemq.data}/kahadb"/></persistenceAdapter>
                %s
                <transportConnectors><transportConnector name="openwire" uri="%s%s"/></transportConnectors>
                </broker>
                </beans>
                """
                .formatted(
                        attributes.contains("useJmx") ? attributes : attributes + " useJmx=\"false\"",
                        body,
                        body.contains("<systemUsage") ? "" : LIMITS,
                        url,
                        connectorOptions.isEmpty() ? "" : "?" + connectorOptions.replace("&", "&amp;"));
    }
}
