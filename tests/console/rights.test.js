// The console gives nobody a way round the broker's rights.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Broker, basic, eventually } from "./rig.js";

const broker = new Broker(`
[logins]
users = [
  { name = "ann", proof.password = "ann-secret", groups = ["admins", "payers"] },
  { name = "bob", proof.password = "bob-secret" },
  { name = "cat", proof.password = "cat-secret", groups = ["viewers", "payers"] },
]
[rights]
entries = [
  { destinations = ["queue://pay.>"], read = ["payers"], write = ["payers"], admin = ["payers"] },
  { destinations = ["queue://open.>", "queue://ActiveMQ.DLQ"], read = ["*"], write = ["*"], admin = ["*"] },
]`);
before(() => broker.start());
after(() => broker.remove());

const client = (user, id) => broker.client(id, `&jms.userName=${user}&jms.password=${user}-secret`);
const as = (user, options) => ({ ...options, redirect: "manual", headers: { authorization: basic(user, `${user}-secret`) } });
const bean = (queue) => `org.apache.activemq:type=Broker,brokerName=localhost${queue ? `,destinationType=Queue,destinationName=${queue}` : ""}`;
const jolokia = (mbean, operation, ...values) => ({ method: "POST", body: JSON.stringify({ type: "exec", mbean, operation, arguments: values }) });
const retry = async (queue) => (await broker.json("/api/jolokia", jolokia(bean(queue), "retryMessages"))).value;
const browse = async (queue) => (await broker.json(`/api/queues/messages?queue=${queue}`)).messages;

test("a retry takes a message only where its sender could have sent it", async () => {
  const [ann, bob] = [await client("ann", "ann"), await client("bob", "bob")];
  const sendLetter = (sender, to, text, origin) => sender("send", to, 1, "text", text, "dlqDeliveryFailureCause", "any", "OriginalDestination", origin);
  await sendLetter(ann, "ActiveMQ.DLQ", "hers", "pay.out");
  await sendLetter(bob, "ActiveMQ.DLQ", "his", "open.work");
  await sendLetter(bob, "ActiveMQ.DLQ", "claimed", "pay.out");
  await sendLetter(bob, "ActiveMQ.DLQ,open.copy", "in a list", "pay.out,open.work");
  assert.equal(await retry("ActiveMQ.DLQ"), 2);
  const texts = async (queue) => (await browse(queue)).map((message) => message.text);
  assert.deepEqual([await texts("pay.out"), await texts("open.work")], [["hers"], ["his"]]);

  const [{ headers, properties }] = await browse("ActiveMQ.DLQ");
  assert.deepEqual([headers.OriginalDestination, properties.dlqDeliveryFailureCause], ["queue://pay.out", "any"]);
  assert.equal(properties.originalDestinationUnverified, true);
  assert.doesNotMatch(await broker.text("/admin/deadLetters.jsp"), /pay\.out/);
  await broker.json("/api/jolokia", jolokia(bean("ActiveMQ.DLQ"), "moveMatchingMessagesTo", "", "open.moved"));
  assert.equal(await retry("open.moved"), 0);

  // Once the broker has made it a dead letter, its origin is the broker's word.
  await bob("consume", "open.copy", "");
  await bob("reject", 1);
  await bob("close");
  await eventually(async () => assert.equal(await retry("ActiveMQ.DLQ"), 1));
  assert.deepEqual([await texts("open.copy"), await texts("pay.out")], [["in a list"], ["hers"]]);
});

test("a user who may only look changes nothing, by any URL", async () => {
  await broker.text("/api/message/pay.kept?type=queue&body=kept", { method: "POST" });
  const fields = "JMSDestination=pay.kept&destination=pay.other&all=true&jobId=a&JMSClientID=a&subscriberName=a";
  const actions = ["createDestination", "deleteDestination", "pauseDestination", "resumeDestination", "purgeDestination", "deleteMessage",
    "retryMessage", "moveMessage", "copyMessage", "sendMessage", "deleteJob", "deleteSubscriber", "createSubscriber"];
  for (const [method, path] of [
    ...actions.map((action) => ["POST", `/admin/${action}.action?${fields}`]),
    ...["GET", "DELETE", "POST"].map((method) => [method, "/api/message/pay.kept?type=queue"]),
    ["DELETE", "/api/queues/messages?queue=pay.kept"],
  ]) {
    assert.equal((await broker.fetch(path, as("cat", { method }))).status, 403, `${method} ${path}`);
  }
  const queue = bean("pay.kept");
  for (const call of [[queue, "purge"], [queue, "pause"], [queue, "sendTextMessage", "a"], [bean(), "addQueue", "a"], [bean(), "resetStatistics"]]) {
    assert.equal((await broker.json("/api/jolokia", as("cat", jolokia(...call)))).status, 403, call[1]);
  }
  assert.equal((await broker.json("/api/queues/messages?queue=pay.kept", as("cat"))).messages.length, 1);
});

test("/api/message needs the user's rights, also for a consumer that was opened before a reload", async () => {
  const receive = async (queue) => (await broker.fetch(`/api/message/${queue}?type=queue&clientId=a&readTimeout=0`, as("ann"))).status;
  assert.deepEqual([await receive("pay.rest"), await receive("closed"), await receive("pay.rest,closed"), await receive("%3E")], [204, 403, 403, 403]);
  const file = join(broker.folder, "config");
  writeFileSync(file, readFileSync(file, "utf8").replace(`"admins", "payers"`, `"admins"`));
  broker.process.kill("SIGHUP");
  await eventually(() => assert.match(broker.log, /reloaded/));
  assert.equal(await receive("pay.rest"), 403);
});

test("no page, feed or log line holds a password", async () => {
  await client("bob", "shown");
  const [, details] = (await broker.text("/admin/connections.jsp")).match(/href="(connection\.jsp[^"]*)"/);
  for (const path of ["/admin/", "/admin/connections.jsp", `/admin/${details}`, "/metrics", "/api/jolokia/read/org.apache.activemq:*", "/api/jolokia/list"]) {
    assert.doesNotMatch(await broker.text(path), /-secret|a long phrase/, path);
  }
  assert.doesNotMatch(broker.log, /-secret|a long phrase/);
});
