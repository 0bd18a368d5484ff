//! Startup destinations and `destinationInterceptors`.

use super::*;

pub const STARTUP_DESTINATIONS: &[Rule] = &[
    group("queue", &[set(NAME, "startup_destinations", queues).required(), DESTINATION_WIRING]),
    group("topic", &[set(NAME, "startup_destinations", topics).required(), DESTINATION_WIRING]),
];

pub const INTERCEPTORS: &[Rule] = &[
    group("virtualDestinationInterceptor", &[group("virtualDestinations", VIRTUAL_DESTINATIONS)]),
    table("mirroredQueue", "mirrored_queues", &[PREFIX, POSTFIX, COPYING, unsupported("brokerService", WIRING)]),
    BEAN,
];

const VIRTUAL_DESTINATIONS: &[Rule] = &[
    item("virtualTopic", "virtual_topics", VIRTUAL_TOPIC),
    item("compositeQueue", "composites", &[set("name", "source", queue).required(), include(COMPOSITE)]),
    item("compositeTopic", "composites", &[set("name", "source", topic).required(), include(COMPOSITE)]),
];

const PREFIX: Rule = set("prefix", "prefix", text);
const POSTFIX: Rule = set("postfix", "postfix", text);
const COPYING: Rule =
    no_effect("copyMessage concurrentSend transactedSend", "all copies are always made, at once and atomically");

const VIRTUAL_TOPIC: &[Rule] = &[
    set("name", "source", topic),
    PREFIX,
    POSTFIX,
    set("selectorAware", "selector_aware", plain),
    only("dropOnResourceLimit", "false"),
    only("setOriginalDestination", "true"),
    COPYING,
    no_effect("local", NETWORK),
];

const COMPOSITE: &[Rule] = &[
    set("forwardOnly", "forward_only", plain),
    set("sendWhenNotMatched", "send_when_not_matched", plain),
    group("forwardTo", FORWARDS),
    COPYING,
];

const FORWARDS: &[Rule] = &[
    item("queue", "forward_to", &[set(NAME, "destination", queue).required(), DESTINATION_WIRING]),
    item("topic", "forward_to", &[set(NAME, "destination", topic).required(), DESTINATION_WIRING]),
    item(
        "filteredDestination",
        "forward_to",
        &[set("queue", "destination", queue), set("topic", "destination", topic), set("selector", "selector", text)],
    ),
];
