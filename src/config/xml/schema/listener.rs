//! `transportConnector` and its URI.

use super::*;
use crate::config::xml::convert::Converted;

pub const CONNECTOR: &[Rule] = &[
    set("name", "name", text),
    set("allowLinkStealing", "allow_link_stealing", plain),
    Rule::new("uri", Meaning::Uri { schemes: SCHEMES, options: OPTIONS }).required(),
    no_effect("updateClusterClients updateClusterClientsOnRemove updateClusterFilter rebalanceClusterClients", NETWORK),
    no_effect("auditNetworkProducers", NETWORK),
    no_effect("disableAsyncDispatch enableStatusMonitor warnOnRemoteClose displayStackTrace", JVM),
    no_effect("publishedAddressPolicy", NETWORK),
    only("autoStart", "true"),
    only("maximumConsumersAllowedPerConnection maximumProducersAllowedPerConnection", "2147483647"),
    unsupported("brokerInfo brokerService server taskRunnerFactory", WIRING),
    unsupported("discoveryUri discoveryAgent", "ringmq does not announce itself; give clients its address"),
];

/// Each with the options that only it has.
const SCHEMES: &[Rule] = &[
    group("tcp nio ssl nio+ssl", &[]),
    unsupported("vm", "it serves code inside ActiveMQ's own JVM"),
    means("stomp stomp+nio stomp+ssl stomp+nio+ssl", "protocol", "stomp", STOMP),
    means("mqtt mqtt+nio mqtt+ssl mqtt+nio+ssl", "protocol", "mqtt", MQTT),
    means("amqp amqp+nio amqp+ssl amqp+nio+ssl", "protocol", "amqp", AMQP),
    means("auto auto+nio auto+ssl auto+nio+ssl", "protocol", "auto", AUTO),
    means("ws wss", "protocol", "websocket", WEBSOCKET),
    unsupported("http https udp xmpp", "use tcp://"),
];

const STOMP: &[Rule] = &[
    set("transport.defaultHeartBeat", "stomp.default_heart_beat", plain),
    set("transport.hbGracePeriodMultiplier", "stomp.heart_beat_grace", plain),
    set("wireFormat.maxDataLength transport.maxDataLength", "max_frame_size", plain),
    set("wireFormat.connectionAttemptTimeout", "handshake_timeout", millis),
];

const MQTT: &[Rule] = &[
    only("transport.subscriptionStrategy", "mqtt-default-subscriptions"),
    only("transport.publishDollarTopics", "false"),
    no_effect("transport.defaultKeepAlive", "a client that asks for no keep-alive is never dropped for its silence"),
    no_effect("transport.activeMQSubscriptionPrefetch", "ringmq sizes an MQTT subscriber's window itself"),
];

const AMQP: &[Rule] = &[
    set("transport.transformer wireFormat.transformer wireFormat.amqp.transformer", "amqp_transformer", text),
    set("transport.producerCredit wireFormat.producerCredit", "amqp_producer_credit", plain),
    set("wireFormat.idleTimeout", "max_inactivity", millis_if_positive),
    no_effect("wireFormat.allowNonSaslConnections", "a client without SASL counts as one without a user"),
    no_effect("wireFormat.maxAmqpFrameSize", "larger messages go in frames of 128 KiB"),
];

const AUTO: &[Rule] = &[
    include(AMQP),
    include(MQTT),
    include(STOMP),
    set("auto.protocols", "auto_protocols", protocols),
    set("protocolDetectionTimeOut", "handshake_timeout", millis),
    no_effect("maxConnectionThreadPoolSize", JVM),
];

const WEBSOCKET: &[Rule] = &[
    include(AMQP),
    include(MQTT),
    include(STOMP),
    set("transport.allowedOrigins", "allowed_origins", names),
    no_effect("websocket.*", "the listener's frame size and the protocol's own heart-beats apply"),
];

/// OpenWire goes by the name `default`.
fn protocols(text: &str) -> Result<Converted, String> {
    names(&text.replace("default", "openwire"))
}

const OPTIONS: &[Rule] = &[
    set("maximumConnections", "max_connections", plain),
    include(security::TLS_OPTIONS),
    set("allowLinkStealing", "allow_link_stealing", plain),
    set("wireFormat.maxFrameSize transport.maxFrameSize", "max_frame_size", plain),
    set("wireFormat.maxInactivityDuration", "max_inactivity", positive_millis),
    set("useInactivityMonitor transport.useInactivityMonitor", "max_inactivity", off_if_false),
    set(
        "wireFormat.maxInactivityDurationInitalDelay wireFormat.maxInactivityDurationInitialDelay",
        "max_inactivity_initial_delay",
        millis,
    ),
    set("transport.connectAttemptTimeout", "handshake_timeout", millis),
    only("wireFormat.maxFrameSizeEnabled transport.useKeepAlive", "true"),
    no_effect("wireformat.*", "ActiveMQ ignores it too; the option is spelled wireFormat"),
    no_effect("jms.*", "it belongs in a client's URL, and ActiveMQ ignores it here too"),
    no_effect(
        "wireFormat.cacheEnabled wireFormat.cacheSize wireFormat.tightEncodingEnabled wireFormat.stackTraceEnabled
         wireFormat.tcpNoDelayEnabled wireFormat.sizePrefixDisabled wireFormat.includePlatformDetails",
        "ringmq chooses the encoding itself",
    ),
    no_effect(
        "backlog keepAlive tcpNoDelay soTimeout soWriteTimeout socketBufferSize ioBufferSize connectionTimeout
         useQueueForAccept daemon trace transport.keepAlive transport.tcpNoDelay transport.soTimeout
         transport.soWriteTimeout transport.soLinger transport.socketBufferSize transport.ioBufferSize
         transport.closeAsync transport.trace transport.diffServ transport.typeOfService",
        "ringmq sets up its sockets itself",
    ),
    no_effect("logWriterName dynamicManagement startLogging jmxPort", "ringmq does not trace its connections"),
];
