<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of the brokers that ringmq is measured against, a profile each. ActiveMQ's hold the JMS client too. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ringmq</groupId>
  <artifactId>bench-peers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <activemq.version>6.3.3</activemq.version>
    <artemis.version>2.58.0</artemis.version>
    <spring.version>7.0.9</spring.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>2.0.17</version>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>activemq</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>activemq-spring</artifactId>
          <version>${activemq.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>activemq-kahadb-store</artifactId>
          <version>${activemq.version}</version>
        </dependency>
        <dependency>
          <groupId>org.springframework</groupId>
          <artifactId>spring-context</artifactId>
          <version>${spring.version}</version>
        </dependency>
        <dependency>
          <groupId>org.hdrhistogram</groupId>
          <artifactId>HdrHistogram</artifactId>
          <version>2.2.2</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>artemis</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.artemis</groupId>
          <artifactId>artemis-server</artifactId>
          <version>${artemis.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.artemis</groupId>
          <artifactId>artemis-openwire-protocol</artifactId>
          <version>${artemis.version}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
