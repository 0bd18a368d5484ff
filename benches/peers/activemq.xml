<?xml version="1.0" encoding="UTF-8"?>
<!-- The limits and the store of ActiveMQ's own sample file. KahaDB syncs before it confirms unless told not to.
     The sample's limit on pending topic messages is left out, because it discards messages. -->
<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans
                           http://www.springframework.org/schema/beans/spring-beans.xsd
                           http://activemq.apache.org/schema/core
                           http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="bench" dataDirectory="${data}"
          schedulerSupport="${scheduler}">
    <destinationPolicy>
      <policyMap>
        <policyEntries>
          <policyEntry queue=">" optimizedDispatch="${optimized_dispatch}" expireMessagesPeriod="${expiry_period_ms}"/>
        </policyEntries>
      </policyMap>
    </destinationPolicy>
    <managementContext>
      <managementContext createConnector="false"/>
    </managementContext>
    <persistenceAdapter>
      <kahaDB directory="${data}/kahadb" preallocationStrategy="${preallocation}"/>
    </persistenceAdapter>
    ${guard}
    <systemUsage>
      <systemUsage>
        <memoryUsage><memoryUsage percentOfJvmHeap="70"/></memoryUsage>
        <storeUsage><storeUsage limit="100 gb"/></storeUsage>
        <tempUsage><tempUsage limit="50 gb"/></tempUsage>
      </systemUsage>
    </systemUsage>
    ${tls}
    <transportConnectors>
      <transportConnector name="openwire" uri="${url}"/>
      ${second}
    </transportConnectors>
  </broker>
</beans>
