<?xml version="1.0" encoding="UTF-8"?>
<!-- Close to what `artemis create` writes, which also times the disk to set the journal's buffer timeout. -->
<configuration xmlns="urn:activemq">
  <core xmlns="urn:activemq:core">
    <name>bench</name>
    <security-enabled>false</security-enabled>
    <bindings-directory>${data}/bindings</bindings-directory>
    <journal-directory>${data}/journal</journal-directory>
    <large-messages-directory>${data}/large-messages</large-messages-directory>
    <paging-directory>${data}/paging</paging-directory>
    <message-expiry-scan-period>${expiry_period_ms}</message-expiry-scan-period>
    <max-disk-usage>100</max-disk-usage>

    <journal-type>${journal}</journal-type>
    <journal-datasync>true</journal-datasync>
    <journal-sync-transactional>true</journal-sync-transactional>
    <journal-sync-non-transactional>true</journal-sync-non-transactional>
    <journal-buffer-timeout>${sync_ns}</journal-buffer-timeout>
    <page-sync-timeout>${sync_ns}</page-sync-timeout>
    <journal-pool-files>10</journal-pool-files>

    <acceptors>
      <acceptor name="openwire">tcp://127.0.0.1:${port}?${tls}protocols=OPENWIRE;tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576;openwireMaxFrameSize=104857600;supportAdvisory=false;virtualTopicConsumerWildcards=Consumer.*.%3E%3B2</acceptor>
    </acceptors>
    <address-settings>
      <address-setting match="#">
        <dead-letter-address>DLQ</dead-letter-address>
        <expiry-address>ExpiryQueue</expiry-address>
        <address-full-policy>PAGE</address-full-policy>
        <auto-delete-queues>false</auto-delete-queues>
        <auto-delete-addresses>false</auto-delete-addresses>
      </address-setting>
    </address-settings>
    <addresses>
      <address name="DLQ"><anycast><queue name="DLQ"/></anycast></address>
      <address name="ExpiryQueue"><anycast><queue name="ExpiryQueue"/></anycast></address>
    </addresses>
  </core>
</configuration>
