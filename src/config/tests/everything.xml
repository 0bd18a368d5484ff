<?xml version="1.0" encoding="UTF-8"?>
<!-- Each honoured setting, away from its default. everything.toml says the same. -->
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans spring-beans.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" id="broker" brokerName="${HOSTNAME}" dataDirectory="unused"
          persistent="false" advisorySupport="false" allowTempAutoCreationOnSend="true" useTempMirroredQueues="false"
          schedulerSupport="true" maxSchedulerRepeatAllowed="5" schedulePeriodForDestinationPurge="250"
          offlineDurableSubscriberTimeout="86400000" offlineDurableSubscriberTaskSchedule="60000">
    <transportConnectors>
      <transportConnector name="a" allowLinkStealing="true"
          uri="tcp://127.0.0.1:1?maximumConnections=9&amp;wireFormat.maxFrameSize=1048576&amp;useInactivityMonitor=false"/>
      <transportConnector name="b"
          uri="nio://localhost:2?wireFormat.maxInactivityDuration=1000&amp;wireFormat.maxInactivityDurationInitalDelay=2000"/>
      <transportConnector name="c" uri="tcp://localhost:3?transport.connectAttemptTimeout=3000&amp;allowLinkStealing=true"/>
    </transportConnectors>
    <persistenceAdapter><kahaDB directory="${activemq.data}/kahadb"/></persistenceAdapter>
    <systemUsage>
      <systemUsage sendFailIfNoSpaceAfterTimeout="3000">
        <memoryUsage><memoryUsage percentOfJvmHeap="50"/></memoryUsage>
        <storeUsage><storeUsage limit="1GB"/></storeUsage>
        <tempUsage><tempUsage limit="0"/></tempUsage>
      </systemUsage>
    </systemUsage>
    <destinations><queue physicalName="a, b"/><topic physicalName="цены"/></destinations>

    <destinationInterceptors>
      <mirroredQueue prefix="" postfix=".mirror"/>
      <virtualDestinationInterceptor>
        <virtualDestinations>
          <virtualTopic name="Events.>" prefix="Reader.*." postfix=".in" selectorAware="true"/>
          <compositeQueue name="in" forwardOnly="false">
            <forwardTo><queue physicalName="a"/><topic physicalName="b"/></forwardTo>
          </compositeQueue>
        </virtualDestinations>
      </virtualDestinationInterceptor>
      <virtualDestinationInterceptor>
        <virtualDestinations>
          <compositeTopic name="in" sendWhenNotMatched="true">
            <forwardTo>
              <filteredDestination selector="amount &gt;= 100" queue="large"/>
              <filteredDestination selector="region = 'north'" topic="north"/>
            </forwardTo>
          </compositeTopic>
        </virtualDestinations>
      </virtualDestinationInterceptor>
    </destinationInterceptors>

    <destinationPolicy>
      <policyMap>
        <defaultEntry>
          <policyEntry queuePrefetch="1" queueBrowserPrefetch="2" topicPrefetch="3" durableTopicPrefetch="4"
              usePrefetchExtension="false" prioritizedMessages="true" useConsumerPriority="false"
              strictOrderDispatch="true" consumersBeforeDispatchStarts="2" timeBeforeDispatchStarts="500"
              allConsumersExclusiveByDefault="true" alwaysRetroactive="true" expireMessagesPeriod="0"
              gcInactiveDestinations="true" inactiveTimoutBeforeGC="1500" producerFlowControl="false"
              memoryLimit="256 kb" sendFailIfNoSpace="true" advisoryForDelivery="true" advisoryForDispatched="true"
              advisoryForConsumed="true" advisoryForDiscardingMessages="true" advisoryForSlowConsumers="true"
              advisoryForFastProducers="true" advisoryWhenFull="true" sendAdvisoryIfNoConsumers="true"
              includeBodyForAdvisory="true">
            <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
            <subscriptionRecoveryPolicy><lastImageSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
            <deadLetterStrategy><discarding/></deadLetterStrategy>
          </policyEntry>
        </defaultEntry>
        <policyEntries>
          <policyEntry queue="a.>,b">
            <subscriptionRecoveryPolicy><fixedCountSubscriptionRecoveryPolicy maximumSize="3"/></subscriptionRecoveryPolicy>
            <deadLetterStrategy>
              <sharedDeadLetterStrategy processExpired="false" processNonPersistent="true" expiration="3000">
                <deadLetterQueue><queue physicalName="dead"/></deadLetterQueue>
              </sharedDeadLetterStrategy>
            </deadLetterStrategy>
            <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="0"/></pendingMessageLimitStrategy>
            <messageEvictionStrategy><oldestMessageWithLowestPriorityEvictionStrategy/></messageEvictionStrategy>
            <slowConsumerStrategy>
              <abortSlowConsumerStrategy checkPeriod="100" maxSlowDuration="-1" maxSlowCount="2" abortConnection="true"/>
            </slowConsumerStrategy>
          </policyEntry>
          <policyEntry topic="a.*">
            <subscriptionRecoveryPolicy><fixedSizedSubscriptionRecoveryPolicy maximumSize="2048"/></subscriptionRecoveryPolicy>
            <deadLetterStrategy>
              <individualDeadLetterStrategy queuePrefix="Q." queueSuffix=".q" topicPrefix="T." topicSuffix=".t"
                  useQueueForQueueMessages="false" useQueueForTopicMessages="false" destinationPerDurableSubscriber="true"/>
            </deadLetterStrategy>
            <pendingMessageLimitStrategy><prefetchRatePendingMessageLimitStrategy multiplier="2.5"/></pendingMessageLimitStrategy>
            <messageEvictionStrategy><uniquePropertyMessageEvictionStrategy propertyName="symbol"/></messageEvictionStrategy>
            <slowConsumerStrategy>
              <abortSlowAckConsumerStrategy maxTimeSinceLastAck="200" ignoreIdleConsumers="false"/>
            </slowConsumerStrategy>
          </policyEntry>
          <policyEntry tempQueue="true" tempTopic="true">
            <subscriptionRecoveryPolicy><timedSubscriptionRecoveryPolicy recoverDuration="5000"/></subscriptionRecoveryPolicy>
            <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="-1"/></pendingMessageLimitStrategy>
          </policyEntry>
        </policyEntries>
      </policyMap>
    </destinationPolicy>

    <plugins>
      <statisticsBrokerPlugin/>
      <forcePersistencyModeBrokerPlugin persistenceFlag="true"/>
      <timeStampingBrokerPlugin ttlCeiling="60000" zeroExpirationOverride="2500" futureOnly="true"/>
      <discardingDLQBrokerPlugin dropAll="false" dropTemporaryQueues="false" dropTemporaryTopics="false"
          dropOnly="a b\.[0-9]{3}" reportInterval="0"/>
      <redeliveryPlugin fallbackToDeadLetter="false" sendToDlqIfMaxRetriesExceeded="false">
        <redeliveryPolicyMap>
          <redeliveryPolicyMap>
            <defaultEntry><redeliveryPolicy/></defaultEntry>
            <redeliveryPolicyEntries>
              <redeliveryPolicy queue="retry.>" maximumRedeliveries="-1" initialRedeliveryDelay="1500"
                  redeliveryDelay="2000" useExponentialBackOff="true" backOffMultiplier="2"
                  maximumRedeliveryDelay="60000" useCollisionAvoidance="true" collisionAvoidancePercent="10"/>
            </redeliveryPolicyEntries>
          </redeliveryPolicyMap>
        </redeliveryPolicyMap>
      </redeliveryPlugin>
    </plugins>
  </broker>
</beans>
