//! What may stand in `plugins`.

use super::*;

pub const PLUGINS: &[Rule] = &[
    means("statisticsBrokerPlugin", "statistics", "true", &[]),
    means(
        "forcePersistencyModeBrokerPlugin",
        "force_delivery_mode",
        "non_persistent",
        &[set("persistenceFlag", "force_delivery_mode", delivery_mode)],
    ),
    table("timeStampingBrokerPlugin", "timestamp", TIMESTAMP),
    table("discardingDLQBrokerPlugin", "discard_dead_letters", DISCARD),
    table("redeliveryPlugin", "redelivery", REDELIVERY),
    BEAN,
    no_effect("loggingBrokerPlugin", "ringmq keeps its own log"),
    no_effect("connectionDotFilePlugin destinationDotFilePlugin", "ringmq draws no diagrams"),
    include(security::PLUGINS),
    unsupported(
        "runtimeConfigurationPlugin destinationPathSeparatorPlugin traceBrokerPathPlugin
         virtualSelectorCacheBrokerPlugin destinationsPlugin multicastTraceBrokerPlugin udpTraceBrokerPlugin
         forcePersistencyModeBroker",
        "ringmq has no such plugin",
    ),
];

const PLUGIN_WIRING: Rule = unsupported("adminConnectionContext next", WIRING);

const TIMESTAMP: &[Rule] = &[
    set("ttlCeiling", "ttl_ceiling", positive_millis),
    set("zeroExpirationOverride", "zero_expiration_override", positive_millis),
    set("futureOnly", "future_only", plain),
    no_effect("processNetworkMessages", NETWORK),
    PLUGIN_WIRING,
];

const DISCARD: &[Rule] = &[
    set("dropAll", "drop_all", plain),
    set("dropTemporaryQueues", "drop_temporary_queues", plain),
    set("dropTemporaryTopics", "drop_temporary_topics", plain),
    set("dropOnly", "drop_only", words),
    set("reportInterval", "report_interval", positive_count),
];

const REDELIVERY: &[Rule] = &[
    PLUGIN_WIRING,
    set("sendToDlqIfMaxRetriesExceeded", "dead_letter_when_exhausted", plain),
    set("fallbackToDeadLetter", "dead_letter_without_policy", plain),
    group("redeliveryPolicyMap", &[group("redeliveryPolicyMap", REDELIVERY_MAP)]),
];

const REDELIVERY_MAP: &[Rule] = &[
    group(
        "redeliveryPolicyEntries",
        &[item("redeliveryPolicy", "policies", &[include(DESTINATIONS), include(POLICY)])],
    ),
    group("defaultEntry", &[table("redeliveryPolicy", "default_policy", &[NO_DESTINATIONS, include(POLICY)])]),
];

const POLICY: &[Rule] = &[
    set("maximumRedeliveries", "max_redeliveries", count_unless_negative),
    set("initialRedeliveryDelay", "initial_delay", millis),
    set("redeliveryDelay", "delay", millis),
    set("useExponentialBackOff", "use_exponential_backoff", plain),
    set("backOffMultiplier", "backoff_multiplier", plain),
    set("maximumRedeliveryDelay", "max_delay", millis_unless_negative),
    set("useCollisionAvoidance", "use_collision_avoidance", plain),
    set("collisionAvoidancePercent", "collision_avoidance_percent", plain),
    no_effect("preDispatchCheck", "only clients use it"),
];
