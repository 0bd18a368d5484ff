//! `policyMap` and the strategies inside a `policyEntry`.

use super::*;

const CURSORS: &str = "ringmq reaches messages at any depth, with no pages or cursors to tune";
const AUDIT: &str = "ringmq's filter for duplicates needs no tuning";

pub const MAP: &[Rule] = &[
    group("policyEntries", &[item("policyEntry", "policies", &[include(DESTINATIONS), include(ENTRY)])]),
    group("defaultEntry", &[table("policyEntry", "default_policy", &[NO_DESTINATIONS, include(ENTRY)])]),
];

const ENTRY: &[Rule] = &[
    set("queuePrefetch", "prefetch.queue", plain),
    set("queueBrowserPrefetch", "prefetch.browser", plain),
    set("topicPrefetch", "prefetch.topic", plain),
    set("durableTopicPrefetch", "prefetch.durable", plain),
    set("usePrefetchExtension", "use_prefetch_extension", plain),
    set("prioritizedMessages", "prioritized_messages", plain),
    set("useConsumerPriority", "use_consumer_priority", plain),
    set("strictOrderDispatch", "strict_order_dispatch", plain),
    set("consumersBeforeDispatchStarts", "consumers_before_dispatch_starts", plain),
    set("timeBeforeDispatchStarts", "time_before_dispatch_starts", positive_millis),
    set("allConsumersExclusiveByDefault", "all_consumers_exclusive", plain),
    set("alwaysRetroactive", "always_retroactive", plain),
    set("expireMessagesPeriod", "expire_messages_period", positive_millis),
    set("gcInactiveDestinations", "gc_inactive_destinations", plain),
    set("inactiveTimeoutBeforeGC inactiveTimoutBeforeGC", "inactive_timeout_before_gc", millis),
    set("advisoryForDelivery", "advisories.delivered", plain),
    set("advisoryForDispatched", "advisories.dispatched", plain),
    set("advisoryForConsumed", "advisories.consumed", plain),
    set("advisoryForDiscardingMessages", "advisories.discarded", plain),
    set("advisoryForSlowConsumers", "advisories.slow_consumers", plain),
    set("advisoryForFastProducers", "advisories.fast_producers", plain),
    set("advisoryWhenFull", "advisories.full", plain),
    set("sendAdvisoryIfNoConsumers", "advisories.no_consumers", plain),
    set("includeBodyForAdvisory", "advisories.include_body", plain),
    set("producerFlowControl", "producer_flow_control", plain),
    set("memoryLimit", "memory_limit", size_limit),
    include(WHEN_FULL),
    group("subscriptionRecoveryPolicy", RECOVERY),
    table("deadLetterStrategy", "dead_letters", DEAD_LETTERS),
    group("pendingMessageLimitStrategy", PENDING_LIMITS),
    group("messageEvictionStrategy", EVICTIONS),
    group("slowConsumerStrategy", SLOW_CONSUMERS),
    group("pendingQueuePolicy pendingSubscriberPolicy pendingDurableSubscriberPolicy", PENDING),
    group("dispatchPolicy", DISPATCH),
    only("maxDestinations", "-1"),
    only("allowTempDestinationStealing", "false"),
    no_effect(
        "maxPageSize maxBrowsePageSize maxExpirePageSize useCache cursorMemoryHighWaterMark lazyDispatch
         optimizedDispatch reduceMemoryFootprint minimumMessageSize",
        CURSORS,
    ),
    no_effect("storeUsageHighWaterMark doOptimzeMessageStorage optimizeMessageStoreInFlightLimit", STORE),
    no_effect("enableAudit maxAuditDepth maxQueueAuditDepth maxProducersToAudit sendDuplicateFromStoreToDLQ", AUDIT),
    no_effect("messageGroupMapFactory messageGroupMapFactoryType", "each message group is tracked exactly"),
    no_effect("persistJMSRedelivered", "the redelivered flag always survives a restart"),
    no_effect("blockedProducerWarningInterval", "it only paces a line of ActiveMQ's log"),
    no_effect("useTopicSubscriptionInflightStats advancedMessageStatisticsEnabled", JMX),
    no_effect("networkBridgeFilterFactory gcWithNetworkConsumers advancedNetworkStatisticsEnabled", NETWORK),
    unsupported("messageInterceptorStrategy", "use timeStampingBrokerPlugin or forcePersistencyModeBrokerPlugin"),
];

const RECOVERY: &[Rule] = &[
    means(
        "noSubscriptionRecoveryPolicy retainedMessageSubscriptionRecoveryPolicy",
        "recovery",
        "retained",
        &[unsupported("wrapped", "use the wrapped policy itself")],
    ),
    means("lastImageSubscriptionRecoveryPolicy", "recovery", "last_image", &[]),
    means(
        "fixedCountSubscriptionRecoveryPolicy",
        "recovery.count",
        "100",
        &[set("maximumSize", "recovery.count", plain)],
    ),
    means(
        "fixedSizedSubscriptionRecoveryPolicy",
        "recovery.size",
        "64 kb",
        &[set("maximumSize", "recovery.size", plain), no_effect("useSharedBuffer buffer", "each topic has its own")],
    ),
    means("timedSubscriptionRecoveryPolicy", "recovery.age", "60s", &[set("recoverDuration", "recovery.age", millis)]),
    unsupported("queryBasedSubscriptionRecoveryPolicy", JAVA),
];

const DEAD_LETTERS: &[Rule] = &[
    group("sharedDeadLetterStrategy", &[include(ANY_STRATEGY), group("deadLetterQueue", SHARED)]),
    means("individualDeadLetterStrategy", "strategy", "individual", INDIVIDUAL),
    means("discarding", "strategy", "discard", ANY_STRATEGY),
    BEAN,
];

const ANY_STRATEGY: &[Rule] = &[
    set("processExpired", "process_expired", plain),
    set("processNonPersistent", "process_non_persistent", plain),
    set("expiration", "expiration", positive_millis),
    no_effect("enableAudit maxAuditDepth maxProducersToAudit", AUDIT),
];

const SHARED: &[Rule] = &[
    group("queue", &[set(NAME, "strategy.shared", queue).required(), DESTINATION_WIRING]),
    group("topic", &[set(NAME, "strategy.shared", topic).required(), DESTINATION_WIRING]),
];

const INDIVIDUAL: &[Rule] = &[
    set("queuePrefix", "strategy.individual.queue_prefix", text),
    set("queueSuffix", "strategy.individual.queue_suffix", text),
    set("topicPrefix", "strategy.individual.topic_prefix", text),
    set("topicSuffix", "strategy.individual.topic_suffix", text),
    set("useQueueForQueueMessages", "strategy.individual.use_queue_for_queue_messages", plain),
    set("useQueueForTopicMessages", "strategy.individual.use_queue_for_topic_messages", plain),
    set("destinationPerDurableSubscriber", "strategy.individual.destination_per_durable_subscriber", plain),
    include(ANY_STRATEGY),
];

const PENDING_LIMITS: &[Rule] = &[
    means(
        "constantPendingMessageLimitStrategy",
        "pending_limit.count",
        "off",
        &[set("limit", "pending_limit.count", count_unless_negative)],
    ),
    means(
        "prefetchRatePendingMessageLimitStrategy",
        "pending_limit.prefetch_rate",
        "0.5",
        &[set("multiplier", "pending_limit.prefetch_rate", plain)],
    ),
];

const EVICT_EXPIRED: Rule =
    no_effect("evictExpiredMessagesHighWatermark expiryCheckEnabled", "expired messages always go first");

const EVICTIONS: &[Rule] = &[
    means("oldestMessageEvictionStrategy", "eviction", "oldest", &[EVICT_EXPIRED]),
    means("oldestMessageWithLowestPriorityEvictionStrategy", "eviction", "lowest_priority", &[EVICT_EXPIRED]),
    group(
        "uniquePropertyMessageEvictionStrategy",
        &[set("propertyName", "eviction.unique_property", text).required(), EVICT_EXPIRED],
    ),
];

const SLOW_CONSUMERS: &[Rule] = &[
    means("abortSlowConsumerStrategy", "abort_slow_consumers.slow_when", "prefetch_full", ABORT),
    means("abortSlowAckConsumerStrategy", "abort_slow_consumers.slow_when", "no_ack", ABORT_WITHOUT_ACKS),
];

const ABORT: &[Rule] = &[
    set("checkPeriod", "abort_slow_consumers.check_period", millis),
    set("maxSlowDuration", "abort_slow_consumers.max_slow_duration", positive_millis),
    set("maxSlowCount", "abort_slow_consumers.max_slow_count", positive_count),
    set("abortConnection", "abort_slow_consumers.abort_connection", plain),
    no_effect("ignoreNetworkConsumers", NETWORK),
    no_effect("name", JMX),
    unsupported("brokerService", WIRING),
];

const ABORT_WITHOUT_ACKS: &[Rule] = &[
    include(ABORT),
    set("maxTimeSinceLastAck", "abort_slow_consumers.slow_when.no_ack.max_time_since_last_ack", millis),
    set("ignoreIdleConsumers", "abort_slow_consumers.slow_when.no_ack.ignore_idle_consumers", plain),
];

const PENDING: &[Rule] = &[
    means("vmQueueCursor vmCursor vmDurableCursor", "keep_in_memory", "true", &[]),
    no_effect(
        "storeCursor fileQueueCursor fileCursor storeDurableSubscriberCursor fileDurableSubscriberCursor",
        CURSORS,
    ),
];

const DISPATCH: &[Rule] = &[
    no_effect(
        "simpleDispatchPolicy roundRobinDispatchPolicy strictOrderDispatchPolicy",
        "every subscriber of a topic gets its messages in the same order",
    ),
    no_effect("priorityNetworkDispatchPolicy", NETWORK),
    unsupported("priorityDispatchPolicy clientIdFilterDispatchPolicy", "a topic's messages go to all its subscribers"),
    BEAN,
];
