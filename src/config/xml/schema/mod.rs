//! What each element and attribute of an `activemq.xml` means to ringmq.

mod listener;
mod plugins;
mod policy;
mod routing;
mod security;

use super::convert::*;
use super::rule::*;

const JMX: &str = "there is no JMX";
const JVM: &str = "there is no JVM or Spring context";
const STORE: &str = "ringmq's own store needs no such tuning, and always syncs before it confirms";
const NETWORK: &str = "it concerns networks of brokers only";
const NO_NETWORK: &str = "ringmq joins no network of brokers";
const OWN_STORE: &str = "remove it to use ringmq's own store";
const JAVA: &str = "ringmq runs no Java classes";

pub const ROOT: &[Rule] = &[group("beans", BEANS), group("broker", BROKER)];

const BEANS: &[Rule] = &[
    group("broker", BROKER),
    picked_by(
        "bean",
        "class",
        &[apart(CONFIGURERS, PLACEHOLDERS), apart(JASYPT, PLACEHOLDERS), IDLE_BEANS, OTHER_BEANS],
    ),
    picked_by("import", "resource", IMPORTS),
    apart("property-placeholder", PLACEHOLDERS),
    no_effect("description default-*", JVM),
    no_effect(
        "connectionFactory xaConnectionFactory pooledConnectionFactory",
        "only code inside ActiveMQ's JVM uses it",
    ),
    unsupported("camelContext", "run Camel routes in a process of their own, as a client"),
];

const IMPORTS: &[Rule] = &[
    apart("*jetty.xml *jetty-spring.xml", "The [console](console.md)'s address and users"),
    unsupported("*", "imported files are not read; move their settings into this one"),
];

const PLACEHOLDERS: &str = "[Placeholders](configuration.md#placeholders)";
const CONFIGURERS: &str = "*PropertyPlaceholderConfigurer *PropertySourcesPlaceholderConfigurer";
const JASYPT: &str =
    "*.StandardPBEStringEncryptor *.EnvironmentStringPBEConfig *.SimpleStringPBEConfig *.RandomIvGenerator";
const IDLE_BEANS: Rule =
    no_effect("org.apache.activemq.hooks.SpringContextHook *.insight.log.log4j.Log4jLogQuery", JVM);
const OTHER_BEANS: Rule = unsupported("*", JAVA);
const BEAN: Rule = picked_by("bean", "class", &[IDLE_BEANS, OTHER_BEANS]);

/// The schema offers every setter of ActiveMQ's classes, also those by which it connects its own objects.
const WIRING: &str = "it is part of ActiveMQ's inner wiring; remove it";
const MASTER_SLAVE: &str = "it concerns pure master-slave pairs, which ActiveMQ 5.8 dropped";

const BROKER: &[Rule] = &[
    set("brokerName", "broker_name", text),
    set("dataDirectory dataDirectoryFile", "xml.data_directory", text),
    set("schedulerDirectory schedulerDirectoryFile", "xml.scheduler_directory", text),
    set("persistent", "persistent", plain),
    set("advisorySupport", "advisory_support", plain),
    set("allowTempAutoCreationOnSend", "allow_temp_auto_creation_on_send", plain),
    set("populateJMSXUserID", "populate_user_id", plain),
    no_effect("useAuthenticatedPrincipalForJMSXUserID", "JMSXUserID is always the user that logged in"),
    group("sslContext", &[table("sslContext", "tls", security::SSL_CONTEXT)]),
    set("schedulerSupport", "scheduler.enabled", plain),
    set("maxSchedulerRepeatAllowed", "scheduler.max_repeat", plain),
    set("schedulePeriodForDestinationPurge", "cleanup.destination_purge_period", positive_millis),
    set("offlineDurableSubscriberTimeout", "cleanup.offline_durable_timeout", millis_unless_negative),
    set("offlineDurableSubscriberTaskSchedule", "cleanup.offline_durable_check_period", millis),
    set("useVirtualTopics", "xml.use_virtual_topics", plain),
    set("useMirroredQueues", "xml.use_mirrored_queues", plain),
    set("useTempMirroredQueues", "xml.use_temp_mirrored_queues", plain),
    group("transportConnectors", &[item("transportConnector", "listeners", listener::CONNECTOR)]),
    group("persistenceAdapter", ADAPTERS),
    group("systemUsage", &[table("systemUsage", "limits", SYSTEM_USAGE)]),
    group("destinations", routing::STARTUP_DESTINATIONS),
    means("destinationInterceptors", "xml.has_interceptors", "true", routing::INTERCEPTORS),
    group("destinationPolicy", &[group("policyMap", policy::MAP)]),
    table("plugins", "plugins", plugins::PLUGINS),
    group("shutdownHooks services", &[BEAN]),
    group("networkConnectors", &[unsupported("*", NO_NETWORK)]),
    only("deleteAllMessagesOnStartup rejectDurableConsumers useLocalHostBrokerName", "false"),
    only("anonymousProducerAdvisorySupport", "false"),
    only("keepDurableSubsActive rollbackOnlyOnAsyncException", "true"),
    no_effect("useJmx managementContext populateUserNameInMBeans mbeanInvocationTimeout", JMX),
    no_effect(
        "start startAsync restartAllowed useShutdownHook useLoggingForShutdownErrors systemExitOnShutdown
         systemExitOnShutdownExitCode destroyApplicationContextOnStop destroyApplicationContextOnShutdown
         dedicatedTaskRunner virtualThreadTaskRunner taskRunnerPriority persistenceThreadPriority",
        JVM,
    ),
    no_effect(
        "tmpDataDirectory tempDataStore storeOpenWireVersion
         schedulePeriodForDiskUsageCheck diskUsageCheckRegrowThreshold adjustUsageLimits ioExceptionHandler
         splitSystemUsageForProducersConsumers producerSystemUsagePortion consumerSystemUsagePortion",
        STORE,
    ),
    no_effect(
        "networkConnectorStartAsync useVirtualDestSubs useVirtualDestSubsOnCreation monitorConnectionSplits",
        NETWORK,
    ),
    no_effect("enableStatistics", "counters are always kept"),
    no_effect("maxPurgedDestinationsPerSweep", "a sweep never holds up other work"),
    no_effect("brokerObjectName adminView", JMX),
    no_effect("taskRunnerFactory persistenceTaskRunnerFactory vmConnectorURI brokerContext", JVM),
    no_effect(
        "passiveSlave shutdownOnMasterFailure shutdownOnSlaveFailure waitForSlave waitForSlaveTimeout",
        MASTER_SLAVE,
    ),
    no_effect("cacheTempDestinations timeBeforePurgeTempDestinations brokerId", NETWORK),
    no_effect(
        "enableMessageExpirationOnActiveDurableSubs",
        "messages expire whether or not their subscriber is connected",
    ),
    no_effect("maxInflatedDataSize", "OpenWire bodies are passed on without being inflated"),
    only("maxUncommittedCount", "0"),
    unsupported("transportConnectorURIs", "list them as <transportConnector> elements"),
    unsupported("networkConnectorURIs", NO_NETWORK),
    unsupported("consumerSystemUsage producerSystemUsage", "give one set of limits, as <systemUsage>"),
    unsupported("jobSchedulerStore", OWN_STORE),
    unsupported("destinationFactory regionBroker startException", WIRING),
    unsupported("messageAuthorizationPolicy", JAVA),
    unsupported("persistenceFactory", OWN_STORE),
    unsupported("jmsBridgeConnectors proxyConnectors", "run the bridge in a process of its own, as a client"),
];

const ADAPTERS: &[Rule] = &[
    means("kahaDB", "xml.has_kahadb", "true", KAHADB),
    means(
        "memoryPersistenceAdapter",
        "persistent",
        "false",
        &[unsupported("brokerService createTransactionStore usageManager useExternalMessageReferences", WIRING)],
    ),
    unsupported(
        "jdbcPersistenceAdapter journalPersistenceAdapter journaledJDBC mKahaDB levelDB replicatedLevelDB",
        "ringmq has its own store; name its place with <kahaDB directory=\"...\"/>",
    ),
];

const KAHADB: &[Rule] = &[
    set("directory", "xml.kahadb_directory", text),
    set("indexDirectory", "xml.index_directory", text),
    no_effect("locker lockKeepAlivePeriod useLock databaseLockedWaitDelay", "ringmq always locks its own directory"),
    no_effect(
        "journalMaxFileLength journalMaxWriteBatchSize journalDiskSyncStrategy journalDiskSyncInterval
         enableJournalDiskSyncs checksumJournalFiles checkForCorruptJournalFiles ignoreMissingJournalfiles
         preallocationScope preallocationStrategy checkpointInterval cleanupInterval cleanupOnStop
         concurrentStoreAndDispatchQueues concurrentStoreAndDispatchTopics maxAsyncJobs
         indexCacheSize indexWriteBatchSize indexLFUEvictionFactor useIndexLFRUEviction
         enableIndexWriteAsync enableIndexDiskSyncs enableIndexRecoveryFile enableIndexPageCaching
         forceRecoverIndex archiveCorruptedIndex enableAckCompaction compactAcksAfterNoGC
         compactAcksIgnoresStoreGrowth maxFailoverProducersToTrack failoverProducersAuditDepth
         enableSubscriptionStatistics directoryArchive",
        STORE,
    ),
    only("archiveDataLogs", "false"),
    only("purgeRecoveredXATransactionStrategy", "NEVER"),
    no_effect("stopOnError", "a failed write always stops the broker"),
    unsupported(
        "brokerService dataFileFactory scheduledThreadPoolExecutor transactionIdTransformer usageManager",
        WIRING,
    ),
];

/// As in ActiveMQ, failing at once wins over a timeout, and a timeout over waiting.
const WHEN_FULL: &[Rule] = &[
    set("sendFailIfNoSpace", "when_full", wait_if_false),
    set("sendFailIfNoSpaceAfterTimeout", "when_full.fail_after", millis_if_positive),
    set("sendFailIfNoSpace", "when_full", fail_if_true),
];

const SYSTEM_USAGE: &[Rule] = &[
    include(WHEN_FULL),
    group("memoryUsage", &[group("memoryUsage", MEMORY_USAGE)]),
    group("storeUsage", &[group("storeUsage", &[set("limit", "store", size_limit), USAGE_TUNING, USAGE_PERCENT])]),
    group("tempUsage", &[group("tempUsage", &[set("limit", "temp", size_limit), USAGE_TUNING, USAGE_PERCENT])]),
    no_effect("checkLimitsLogLevel", "it only sets the level of a line in ActiveMQ's log"),
    unsupported("adapter executor jobSchedulerStore parent sendFailIfNoSpaceExplicitySet tempStore", WIRING),
    no_effect("jobSchedulerUsage", "scheduled messages count against the store limit"),
];

const MEMORY_USAGE: &[Rule] =
    &[set("limit", "memory", plain), set("percentOfJvmHeap", "memory", percent_of_heap), USAGE_TUNING];
const USAGE_TUNING: Rule = include(&[
    no_effect("name percentUsageMinDelta pollingTime", "limits are neither named nor polled"),
    unsupported("executor limiter parent percentUsage portion store usage usagePortion", WIRING),
]);
const USAGE_PERCENT: Rule = unsupported("percentLimit total", "give a size, as limit");

/// The attribute of a `queue` or `topic` element.
const NAME: &str = "physicalName name";
const DESTINATION_WIRING: Rule = unsupported("DLQ compositeDestinations", "give only a name, or a comma list of names");

/// What an entry of a policy map applies to.
const DESTINATIONS: &[Rule] = &[
    set("queue", "destinations", queues),
    set("topic", "destinations", topics),
    set("tempQueue", "destinations", all_temp_queues),
    set("tempTopic", "destinations", all_temp_topics),
];
const NO_DESTINATIONS: Rule =
    no_effect("queue topic tempQueue tempTopic", "a default entry applies wherever no other does");
