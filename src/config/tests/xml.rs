//! `activemq.xml`.

use super::*;

pub const EVERYTHING: &str = include_str!("everything.xml");

fn broker(attributes: &str, body: &str) -> String {
    let listener = "<transportConnectors><transportConnector uri='tcp://127.0.0.1:61616'/></transportConnectors>";
    format!("<broker {attributes}>{listener}{body}</broker>")
}

fn listening_on(uri: &str) -> String {
    format!("<broker><transportConnectors><transportConnector uri='{uri}'/></transportConnectors></broker>")
}

#[test]
fn every_honoured_setting_means_what_its_toml_twin_does() {
    assert_eq!(config(EVERYTHING).to_toml(), config(include_str!("everything.toml")).to_toml());
}

#[test]
fn a_bare_broker_has_activemqs_defaults() {
    let expected = "data_directory = 'activemq-data/localhost/KahaDB/ringmq'
        scheduler.enabled = false
        limits = { store = '100 GiB', temp = '50 GiB' }";
    assert_eq!(config("<amq:broker xmlns:amq='http://activemq.apache.org/schema/core'/>"), config(expected));
    assert_findings(&parse("<broker/>").unwrap().notes, &[(1, "listens on 127.0.0.1:61616")]);
}

#[test]
fn interceptors_replace_the_default_virtual_topic_and_mirror() {
    let virtuals = |attributes, body| {
        let config = config(&broker(attributes, body));
        (config.virtual_topics.len(), config.mirrored_queues.is_some())
    };
    assert_eq!(virtuals("", ""), (1, false));
    assert_eq!(virtuals("useVirtualTopics='false' useMirroredQueues='true'", ""), (0, true));
    assert_eq!(virtuals("", "<destinationInterceptors><mirroredQueue/></destinationInterceptors>"), (0, true));
    assert_eq!(virtuals("useMirroredQueues='true'", "<destinationInterceptors/>"), (0, false));
    let replaced = parse(&broker("useMirroredQueues='true'", "<destinationInterceptors/>")).unwrap();
    assert_findings(&replaced.notes, &[(1, "useMirroredQueues: has no effect")]);
}

#[test]
fn failing_at_once_wins_over_a_timeout_in_either_order() {
    let when_full = |attributes| {
        config(&broker("", &format!("<systemUsage><systemUsage {attributes}/></systemUsage>"))).limits.when_full
    };
    let later = WhenFull::FailAfter(Duration::from_millis(5));
    assert_eq!(when_full("sendFailIfNoSpace='true' sendFailIfNoSpaceAfterTimeout='5'"), WhenFull::Fail);
    assert_eq!(when_full("sendFailIfNoSpaceAfterTimeout='5' sendFailIfNoSpace='true'"), WhenFull::Fail);
    assert_eq!(when_full("sendFailIfNoSpaceAfterTimeout='5' sendFailIfNoSpace='false'"), later);
    assert_eq!(when_full("sendFailIfNoSpaceAfterTimeout='0'"), WhenFull::Wait);
}

#[test]
fn placeholders_come_from_the_files_place_the_environment_or_their_default() {
    let named = |name: &str| broker(&format!("brokerName='{name}'"), "");
    let expand = |name| config(&named(name)).broker_name;
    assert_eq!(expand("${activemq.conf} ${activemq.home} ${activemq.base}"), "/opt/mq/conf /opt/mq /opt/mq");
    assert_eq!(expand("${activemq.data}"), "/opt/mq/data");
    assert_eq!(expand("${HOSTNAME:${unset}}-${jms.port}-${unset:a:${HOSTNAME}}${unset:}"), "mq1-7000-a:mq1");

    assert_problems(&named("${my.name}"), &[(1, "set the environment variable \"MY_NAME\"")]);
    assert_problems(&named("${a"), &[(1, "no closing")]);
    assert_problems(&named("#{a.b}"), &[(1, "Spring expression")]);
    assert_problems(&named(&("${a:".repeat(10_000) + &"}".repeat(10_000))), &[(1, "nested")]);
}

#[test]
fn settings_without_effect_load_with_a_note_each() {
    let text = "<beans>
        <bean class='org.apache.activemq.hooks.SpringContextHook'><property/></bean>
        <broker useJmx='${unset}' deleteAllMessagesOnStartup='false'>
          <persistenceAdapter><kahaDB indexCacheSize='1'/></persistenceAdapter>
          <transportConnectors><transportConnector uri='tcp://a:1?wireformat.maxFrameSize=1'/></transportConnectors>
        </broker>
        <import resource='jetty.xml'/>
        </beans>";
    let expected = [(2, "Hook"), (3, "useJmx"), (4, "indexCacheSize"), (5, "wireformat"), (7, "jetty.xml")];
    assert_findings(&parse(text).unwrap().notes, &expected);
}

#[test]
fn what_the_broker_lacks_is_refused_by_name() {
    let text = "<beans><broker deleteAllMessagesOnStartup='true'>
        <plugins><runtimeConfigurationPlugin/>
          <bean class='com.example.Audit'/></plugins>
        <persistenceAdapter><jdbcPersistenceAdapter dataSource='#db'/></persistenceAdapter>
        <networkConnectors><networkConnector/></networkConnectors>
        <transportConnectors><transportConnector uri='tcp://127.0.0.1:61616'/>
          <transportConnector uri='udp://127.0.0.1:1'/>
          <transportConnector uri='vm://127.0.0.1:2'/></transportConnectors>
        </broker><camelContext/>
        <import resource='more.xml'/></beans>";
    let expected = [
        (1, "deleteAllMessagesOnStartup: not supported"),
        (2, "runtimeConfigurationPlugin: not supported"),
        (3, "com.example.Audit: not supported"),
        (4, "jdbcPersistenceAdapter: not supported"),
        (5, "networkConnector: not supported"),
        (7, "udp://: not supported"),
        (8, "vm://: not supported"),
        (9, "camelContext: not supported"),
        (10, "more.xml: not supported"),
    ];
    assert_problems(text, &expected);
}

#[test]
fn each_mistake_is_reported_once_under_its_own_name_and_line() {
    let text = "<broker schedulerSuport='true'
                persistent='maybe'>
        <plugins><discardingDLQBroker PlugindropAll='true'/>
          <redeliveryPlugin/></plugins>
        <destinations><queue/>oops</destinations>
        <destinationPolicy><policyMap><policyEntries>
          <policyEntry queue='${unset}'/>
          <policyEntry expireMessagesPeriod='1s'/>
        </policyEntries></policyMap></destinationPolicy>
        <destinationInterceptors><virtualDestinationInterceptor><virtualDestinations><compositeQueue name='a'>
          <forwardTo><filteredDestination queue='b'
            selector='a ='/></forwardTo>
        </compositeQueue></virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>
        </broker>";
    let expected = [
        (1, "schedulerSuport: unknown attribute; the nearest valid name is schedulerSupport"),
        (2, "persistent: expected true or false"),
        (3, "the nearest valid name is discardingDLQBrokerPlugin"),
        (4, "redeliveryPlugin: needs the scheduler"),
        (5, "queue: physicalName or name is missing"),
        (5, "stray text \"oops\""),
        (7, "queue: \"unset\" has no value"),
        (8, "expireMessagesPeriod: expected a whole number"),
        (8, "policyEntry: destinations is missing"),
        (12, "selector: "),
    ];
    assert_problems(text, &expected);
}

#[test]
fn a_listeners_uri_is_checked_in_each_part() {
    assert_eq!(config(&listening_on("nio://[::1]:${jms.port}/")).listeners[0].address.to_string(), "[::1]:7000");
    assert_problems(&listening_on("tpc://a:1"), &[(1, "the nearest valid one is tcp")]);
    assert_problems(&listening_on("a:1"), &[(1, "expected a URI")]);
    assert_problems(&listening_on("tcp://a:65536"), &[(1, "expected a host and port")]);
    assert_problems(&listening_on("tcp://a:1?maxConnections=1"), &[(1, "nearest valid name is maximumConnections")]);
    assert_problems(&listening_on("mqtt://a:1?transport.subscriptionStrategy=other"), &[(1, "not supported")]);
    assert_findings(&parse(&listening_on("ws://a:1?transport.defaultKeepAlive=1")).unwrap().notes, &[(1, "no effect")]);
}

#[test]
fn a_document_that_is_not_one_broker_is_refused() {
    assert_problems("<beans/>", &[(1, "expected one <broker> element, found 0")]);
    assert_problems("<beans><broker/><broker/></beans>", &[(1, "found 2")]);
    assert_problems("<broker>\n<plugins>\n</broker>", &[(3, "not valid XML")]);
    assert_problems("<broker>\n<plugins>\n", &[(2, "ends too early")]);
    assert_problems(&broker("", &("<a>".repeat(50_000) + &"</a>".repeat(50_000))), &[(1, "unknown element")]);
}

#[test]
fn entities_are_never_resolved() {
    let text = "<!DOCTYPE broker [<!ENTITY name SYSTEM 'name.txt'>]><broker brokerName='&name;'/>";
    assert_problems(text, &[(1, "DOCTYPE")]);
}
