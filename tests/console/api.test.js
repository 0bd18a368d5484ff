// The management API, asked as each monitoring tool asks it, and the operator's commands.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before, test } from "node:test";
import Jolokia from "jolokia.js";
import { Broker, PASSWORD, basic, eventually } from "./rig.js";

const B = "org.apache.activemq:type=Broker,brokerName=localhost";
const queueBean = (name) => `${B},destinationType=Queue,destinationName=${name}`;
const broker = new Broker();
let app, jolokia;

before(async () => {
  await broker.start();
  jolokia = new Jolokia({ url: `${broker.url}/api/jolokia`, headers: { Authorization: basic("admin", PASSWORD) } });
  app = await broker.client("app");
  const away = await broker.client("away");
  await away("subscribe", "topic://prices", "nightly");
  await away("close");
  await app("send", "orders", 7, "text", "order #");
  await app("send", "topic://prices", 3, "text", "#");
  await app("send", 'a:b/"c\\<\u0001&', 1, "text", "#");
});

after(() => broker.remove());

async function value(request, method = "post") {
  const response = [await jolokia.request(request, { method })].flat()[0];
  assert.equal(response.status, 200, response.error);
  return response.value;
}

const exec = (mbean, operation, ...values) => value({ type: "exec", mbean, operation, arguments: values });
const post = (path, body, headers) => broker.fetch(path, { method: "POST", body, headers });

test("KEDA reads a queue's size as an integer, and an error for a missing queue", async () => {
  const read = (name) => broker.json(`/api/jolokia/read/${queueBean(name)}/QueueSize`, { headers: { origin: broker.url } });
  const found = await read("orders");
  assert.deepEqual([found.status, found.value, Number.isInteger(found.timestamp)], [200, 7, true]);
  assert.equal((await read("missing")).status, 404);
  assert.equal((await read("a_b!/_c%5C<%01&")).value, 1);
});

test("Telegraf and Datadog find their fields in the three feeds", async () => {
  const [queues, topics, subscribers] = await Promise.all(["queues", "topics", "subscribers"].map((name) => broker.text(`/admin/xml/${name}.jsp`)));
  assert.match(queues, /^<queues>.*<queue name="orders"><stats size="7" consumerCount="0" enqueueCount="7" dequeueCount="0"\/>/s);
  assert.match(queues, /name="a:b\/&#34;c\\&#60;\ufffd&#38;"/);
  assert.match(topics, /^<topics>.*<topic name="prices "><stats size="0" consumerCount="1" enqueueCount="3" /s);
  assert.match(subscribers, /clientId="away" subscriptionName="nightly" connectionId="NOTSET" destinationName="prices" selector="" active="no"/);
  assert.match(subscribers, /pendingQueueSize="3" dispatchedQueueSize="0" dispatchedCounter="0" enqueueCounter="3" dequeueCounter="0"/);
});

test("Metricbeat gets its request back, and exactly the attributes that it asked for", async () => {
  const shared = "Name ConsumerCount ProducerCount EnqueueCount DequeueCount DispatchCount ExpiredCount InFlightCount MemoryPercentUsage AverageMessageSize AverageEnqueueTime MinEnqueueTime MaxEnqueueTime";
  for (const [keys, names] of Object.entries({
    "brokerName=*,type=Broker": "BrokerName MemoryPercentUsage StorePercentUsage TempPercentUsage TotalConnectionsCount TotalConsumerCount TotalProducerCount TotalEnqueueCount TotalDequeueCount TotalMessageCount",
    "brokerName=*,destinationName=*,destinationType=Queue,type=Broker": `${shared} QueueSize`,
    "brokerName=*,destinationName=*,destinationType=Topic,type=Broker": shared,
  })) {
    const request = { type: "read", mbean: `org.apache.activemq:${keys}`, attribute: names.split(" ") };
    const body = JSON.stringify([{ ...request, config: { ignoreErrors: true, canonicalNaming: true } }]);
    const [answer] = await (await post("/api/jolokia/?ignoreErrors=true&canonicalNaming=false", body)).json();
    assert.deepEqual([answer.status, answer.request], [200, request]);
    for (const attributes of Object.values(answer.value)) assert.deepEqual(Object.keys(attributes).sort(), request.attribute.toSorted());
  }
});

test("the Nagios checks follow references from the broker to queues and subscriptions", async () => {
  const read = async (name) => (await broker.json(`/api/jolokia/read/${encodeURIComponent(name)}`)).value;
  const all = await read(B);
  assert.match(all.Uptime, /second|minute/);
  assert.equal((await read(all.Queues.find((it) => it.objectName.includes("=orders")).objectName)).QueueSize, 7);
  const topic = await read(all.Topics.find((it) => it.objectName.includes("=prices")).objectName);
  assert.deepEqual(topic.Subscriptions, all.InactiveDurableTopicSubscribers);
  const { ClientId, SubscriptionName, DestinationName, Active, PendingQueueSize } = await read(topic.Subscriptions[0].objectName);
  assert.deepEqual([ClientId, SubscriptionName, DestinationName, Active, PendingQueueSize], ["away", "nightly", "prices", false, 3]);
  assert.equal((await read(`${B},service=Health`)).CurrentStatus, "Good");
});

test("promtool accepts the metrics", async () => {
  const input = await broker.text("/metrics");
  assert.match(input, /^ringmq_destination_messages\{type="queue",name="orders"\} 7$/m);
  execFileSync("promtool", ["check", "metrics"], { input });
});

test("Jolokia's own client searches, lists and runs a queue's operations", async () => {
  const work = queueBean("work");
  await exec(B, "addQueue(java.lang.String)", "work");
  assert.equal((await value({ type: "search", mbean: "org.apache.activemq:destinationName=wo?k,*" }, "get")).length, 1);
  assert.equal((await value({ type: "list", path: `${work.replace(":", "/")}/op` })).purge.ret, "void");
  const ids = [];
  for (const kind of "aabbcc") ids.push(await exec(work, "sendTextMessage(java.util.Map,java.lang.String)", { kind }, `text ${kind}`));
  const [first] = await exec(work, "browse(java.lang.String)", "kind = 'b'");
  assert.deepEqual([first.JMSMessageID, first.Text, first.StringProperties], [ids[2], "text b", { kind: "b" }]);
  assert.equal(await exec(work, "copyMessageTo", ids[0], "other"), true);
  assert.equal(await exec(work, "removeMessage", ids[0]), true);
  assert.equal(await exec(work, "getMessage", ids[0]), null);
  assert.equal(await exec(work, "moveMatchingMessagesTo", "kind <> 'a'", "other", 3), 3);
  assert.equal(await exec(work, "retryMessages"), 0);
  assert.deepEqual((await exec(queueBean("other"), "browse()")).map((it) => it.JMSMessageID), [0, 2, 3, 4].map((index) => ids[index]));
  await value({ type: "exec", mbean: work, operation: "purge()" }, "get");
  assert.equal(await value({ type: "read", mbean: work, attribute: "QueueSize" }), 0);
  await exec(B, "removeQueue", "work");
  assert.equal(await broker.queue("work"), undefined);
});

test("Jolokia lists and removes jobs and durable subscriptions", async () => {
  const scheduler = `${B},service=JobScheduler,name=JMS`;
  await app("send", "later,sooner", 3, "text", "#", "AMQ_SCHEDULED_DELAY", 3_600_000);
  await exec(scheduler, "removeJob", Object.keys(await exec(scheduler, "getAllJobs()"))[0]);
  assert.equal(Object.keys(await exec(scheduler, "getAllJobs()")).length, 2);
  await exec(scheduler, "removeAllJobs()");
  assert.deepEqual(await exec(scheduler, "getAllJobs()"), {});
  const { objectName } = await exec(B, "createDurableSubscriber", "c", "s", "news.>", null);
  assert.equal(await value({ type: "read", mbean: objectName, attribute: "Durable" }), true);
  await exec(B, "destroyDurableSubscriber", "c", "s");
  assert.doesNotMatch(await broker.text("/admin/xml/subscribers.jsp"), /news/);
});

test("a malformed Jolokia request gets Jolokia's own error", async () => {
  const requests = [7, {}, { type: "write" }, { type: "read", mbean: "x" }, { type: "exec", mbean: B, operation: "addQueue" }];
  const answers = await (await post("/api/jolokia", JSON.stringify(requests))).json();
  assert.deepEqual([...answers, await (await post("/api/jolokia", "{")).json()].map((it) => it.status), Array(6).fill(400));
});

test("a REST send is routed like any client's, and a receive waits for one", async () => {
  await app("consume", "Consumer.a.VirtualTopic.events", "colour = 'red' AND JMSPriority = 5");
  const sent = await post("/api/message/VirtualTopic/events?colour=red", new URLSearchParams({ body: "née" }));
  assert.deepEqual([await sent.text(), await app("receive", 1)], ["Message sent", ["née"]]);

  const waiting = broker.fetch("/api/message?destination=queue://inbox", { headers: { selector: "n = 1" } });
  await eventually(async () => assert.equal((await broker.queue("inbox")).consumers, 1));
  await app("send", "inbox", 2, "text", "<a>#</a>", "refresh", "0");
  const { headers } = await waiting;
  assert.deepEqual(["content-type", "destination", "n", "refresh"].map((name) => headers.get(name)), ["application/xml", "queue://inbox", "1", null]);
  assert.equal((await broker.queue("inbox")).pending, 1);
  assert.equal((await post("/api/message/inbox?type=queue&JMSPriority=high", "x")).status, 400);
});

test("a topic's REST consumer keeps its place between requests", async () => {
  const path = "/api/message/ticks?readTimeout=0";
  const first = await broker.fetch(path);
  assert.equal(first.status, 204);
  await app("send", "topic://ticks", 2, "text", "#");
  const headers = { cookie: first.headers.get("set-cookie").split(";")[0] };
  assert.deepEqual([await broker.text(path, { headers }), await broker.text(`${path}&oneShot=true`, { headers })], ["0", "1"]);
  assert.equal((await broker.fetch(path, { headers })).status, 204);
});

test("a held message goes back unless it is acknowledged", async () => {
  await post("/api/message/held?type=queue", "kept");
  assert.equal(await broker.text("/api/message/held?type=queue&clientId=c&hold=true"), "kept");
  await post("/api/message/held?type=queue&clientId=c&action=unsubscribe");
  assert.equal((await broker.json("/api/message/held?type=queue&describe=true")).headers.JMSRedelivered, true);
});

test("a REST consumer whose client hangs up takes no message with it", async () => {
  const [path, hangUp] = ["/api/message/abandoned?type=queue&clientId=c", new AbortController()];
  const consumers = (count) => eventually(async () => assert.equal((await broker.queue("abandoned")).consumers, count));
  const waiting = assert.rejects(broker.fetch(path, { signal: hangUp.signal }));
  await consumers(1);
  hangUp.abort();
  await Promise.all([waiting, consumers(0)]);
  await app("send", "abandoned", 2, "text", "#");
  assert.deepEqual([await broker.text(path), await broker.text(path)], ["0", "1"]);
});

test("the commands send, list, browse, receive and purge", async () => {
  assert.equal((await broker.command(["send", "cli", "--lines", "--set", "k=v"], "one\ntwo\nthree\nfour\n")).text, "Sent 4 messages.\n");
  assert.match((await broker.command(["queues", "cli"])).text, /^NAME +PENDING .*\ncli +4 +0 +4 +0 /);
  assert.equal(JSON.parse((await broker.command(["queues", "cli", "--json"])).text)[0].pending, 4);
  assert.match((await broker.command(["browse", "cli", "--limit", "2"])).text, /one\n.*two\n$/);
  assert.deepEqual(JSON.parse((await broker.command(["browse", "cli", "--limit", "1", "--json"])).text).properties, { k: "v" });
  assert.equal((await broker.command(["receive", "cli", "--count", "2", "--selector", "k = 'v'"])).text, "one\ntwo\n");
  assert.equal((await broker.command(["purge", "cli"])).text, "Deleted 2 messages.\n");
  assert.equal((await broker.command(["receive", "cli", "--timeout", "0"])).status, 1);
  assert.equal((await broker.command(["purge", "missing"])).errors, "There is no queue missing.\n");

  const bytes = Buffer.alloc(2 << 20, Buffer.from([0, 255, 10, 128]));
  await broker.command(["send", "cli", "--bytes"], bytes);
  assert.ok((await broker.command(["receive", "cli"])).bytes.equals(bytes));
});
