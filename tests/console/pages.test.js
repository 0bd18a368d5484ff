// Every page and action of the console, in a browser.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { Broker, PASSWORD, eventually } from "./rig.js";

const broker = new Broker(`[[policies]]\ndestinations = ["queue://tight"]\nkeep_in_memory = true\nmemory_limit = "1 KiB"\n`);
const problems = [];
let browser, page, app;

before(async () => {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  [browser, app] = await Promise.all([chromium.launch({ executablePath, args }), broker.start().then(() => broker.client("app"))]);
  page = await browser.newPage({ httpCredentials: { username: "admin", password: PASSWORD }, viewport: { width: 1400, height: 800 } });
  page.on("pageerror", (error) => problems.push(error));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
});

after(async () => {
  await Promise.all([browser.close(), broker.remove()]);
  assert.deepEqual(problems, []);
});

const open = (path) => page.goto(`${broker.url}/admin/${path}`);
const row = (text) => page.locator("tbody tr").filter({ has: page.getByText(text, { exact: true }) });
const cells = (text) => row(text).locator("td").allInnerTexts();
const column = (number) => page.locator(`table[id] td:nth-child(${number})`).allInnerTexts();
const titles = () => page.locator("table[id]").first().locator("th").allInnerTexts();
const said = () => page.getByRole("status").innerText();
const main = () => page.locator("main").innerText();
const pending = async (name) => (await broker.queue(name))?.pending;

async function press(text, within = page.locator("main")) {
  await Promise.all([page.waitForEvent("load"), within.locator("a, button").getByText(text, { exact: true }).first().evaluate((it) => it.click())]);
}

async function submit(fields = {}) {
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
  await Promise.all([page.waitForEvent("load"), page.locator(".sheet button").press("Enter")]);
}

test("sends to a composite name show on both rows, and so does its one consumer", async () => {
  const expect = async (counts) => {
    await open("queues.jsp");
    for (const name of ["queue_1", "queue_2"]) assert.equal((await cells(name)).slice(1, 5).join("/"), counts);
  };
  await app("send", "queue_1,queue_2", 5, "text", "message #");
  await expect("5/0/5/0");
  const classic = ["Name", "Number Of Pending Messages", "Number Of Consumers", "Messages Enqueued", "Messages Dequeued"];
  assert.deepEqual((await titles()).slice(0, 5), classic);
  const reader = await broker.client("reader");
  await reader("consume", "queue_1,queue_2", "");
  await reader("receive", 10);
  await expect("0/1/5/5");
  await press("Consumers", row("queue_1"));
  assert.deepEqual(await column(1), ["reader"]);
  await press("Producers");
  assert.deepEqual(await column(1), ["app"]);
});

test("a queue is created, sent to, paused and resumed, and purged and deleted only after a question", async () => {
  await open("queues.jsp");
  await page.getByLabel("Queue Name").fill("made");
  await press("Create");
  await press("Pause", row("made"));
  await press("Send To", row("made"));
  await submit({ "Message body": "hello 😀", "Number of messages to send": "3", Properties: "region=EU" });
  assert.equal(await said(), "Sent 3 messages.");
  assert.match((await cells("made"))[6], /second/);

  const reader = await broker.client("paused-reader", "&jms.prefetchPolicy.all=0");
  await reader("consume", "made", "region = 'EU'");
  assert.equal((await broker.fetch("/api/message/made?type=queue&readTimeout=0")).status, 204);
  await press("made");
  assert.match(await main(), /The queue is paused/);
  await press("Resume");
  assert.deepEqual(await reader("receive", 1), ["hello 😀"]);

  await press("Purge");
  assert.equal(await pending("made"), 2);
  await submit();
  assert.equal(await said(), "Deleted 2 messages.");
  await press("Delete", row("made"));
  await submit();
  assert.match(await main(), /still has consumers/);
  await reader("close");
  await open("deleteDestination.action?JMSDestination=made");
  await submit();
  assert.equal(await broker.queue("made"), undefined);
});

test("a queue is browsed by page and by selector, and messages are moved, copied and deleted", async () => {
  await app("send", "orders", 350, "text", "order #");
  await open("browse.jsp?JMSDestination=orders");
  await press("Last");
  assert.match(await main(), /301 to 350 of 350/);
  await press((await column(1)).at(-1));
  assert.equal(await page.locator("pre").innerText(), "order 349");
  await press("Move");
  await submit({ "Target queue": "orders.held" });
  assert.equal(await said(), "Moved 1 message.");

  for (const [selector, action, count] of [["n < 20", "Copy", 20], ["n < 10", "Move", 10], ["n BETWEEN 100 AND 104", "Delete", 5]]) {
    await page.getByLabel("Selector").fill(selector);
    await press("Search");
    assert.equal((await column(1)).length, count);
    await press(`${action} all matches`);
    await submit(action === "Delete" ? {} : { "Target queue": "orders.held" });
  }
  assert.deepEqual([await pending("orders"), await pending("orders.held")], [334, 31]);
  await open("browse.jsp?JMSDestination=orders&selector=n+%3D");
  assert.equal(await page.locator(".warnings").count(), 2);
});

test("names and bodies of every kind are shown as text", async () => {
  const [markup, name] = ["<img src=x onerror=alert(1)>\"'", "<b>a&b</b>"];
  const packer = await broker.client("packer", "&jms.useCompression=true");
  for (const kind of ["text", "map", "bytes", "object"]) await packer("send", name, 1, kind, markup, "note", markup);
  await open("queues.jsp");
  await press(name);
  const bodies = [];
  for (const link of await page.locator("#messages td:first-child a").evaluateAll((links) => links.map((it) => it.href))) {
    await page.goto(link);
    assert.equal(await page.locator("main img, main b").count(), 0);
    assert.deepEqual(await cells("note"), [markup]);
    bodies.push(await page.locator("main > :last-child").innerText());
  }
  assert.deepEqual(bodies.slice(0, 2).map((body) => body.trim()), [markup, `text\t${markup}`]);
  assert.match(bodies[2], /^3c 69 6d 67 .*<img src/);
  assert.match(bodies[3], /^ac ed 00 05/);
});

test("dead letters are grouped by origin and cause, and one click retries a group", async () => {
  const failing = await broker.client("failing");
  for (const [queue, count] of [["payments", 3], ["invoices", 2]]) {
    await app("send", queue, count, "text", `${queue} #`);
    await failing("consume", queue, "");
    await failing("reject", count);
  }
  await failing("close");
  await open("deadLetters.jsp");
  assert.deepEqual([await column(1), await column(3)], [["queue://invoices", "queue://payments"], ["2", "3"]]);
  assert.match((await column(2))[0], /exceeds redelivery policy limit$/);
  await press("Retry", row("queue://payments"));
  assert.equal(await said(), "Retried 3 messages.");
  await app("consume", "payments", "");
  assert.deepEqual(await app("receive", 3), ["payments 0", "payments 1", "payments 2"]);
  await press("Browse", row("queue://invoices"));
  await press("Retry");
  assert.deepEqual([await pending("invoices"), await pending("ActiveMQ.DLQ")], [1, 1]);
});

test("a queue that is not moving says why", async () => {
  const expect = (queue, reason) =>
    eventually(async () => {
      await open(`queueConsumers.jsp?JMSDestination=${queue}`);
      assert.match(await main(), reason);
    });
  await app("send", "stuck", 5, "text", "#");
  await expect("stuck", /No consumer is connected/);
  await (await broker.client("choosy"))("consume", "stuck", "n > 99");
  await expect("stuck", /No consumer's selector matches the 5 waiting messages: n > 99/);
  await (await broker.client("idle", "&jms.prefetchPolicy.all=2"))("consume", "stuck", "");
  await expect("stuck", /consumer of idle sits on a full prefetch. It has not acknowledged 2 messages/);
  await app("send", "tight", 1, "text", "x".repeat(2000));
  await expect("tight", /Producers are held back/);
});

test("a purge leaves what a consumer holds, and closing its connection gives that back", async () => {
  await open("connections.jsp");
  assert.deepEqual((await titles()).slice(0, 4), ["Name", "Remote Address", "Active", "Slow"]);
  assert.deepEqual((await cells("idle")).slice(2, 4), ["true", "true"]);
  await open("purgeDestination.action?JMSDestination=stuck");
  await submit();
  assert.equal(await said(), "Deleted 3 messages. Left 2 messages held by a consumer.");
  await open("connections.jsp");
  await press("idle");
  assert.deepEqual(await column(1), ["queue://stuck"]);
  await press("Close");
  await submit();
  await eventually(async () => assert.equal((await broker.queue("stuck")).in_flight, 0));
  assert.equal(await pending("stuck"), 2);
});

test("durable subscribers are listed as active or offline, created and deleted", async () => {
  await (await broker.client("ledger"))("subscribe", "topic://prices", "live");
  await open("subscribers.jsp");
  await press("Create Durable Subscriber");
  await submit({ "Client ID": "archive", "Subscriber Name": "nightly", "Topic Name": "prices", "JMS Selector": "n > 0" });
  await app("send", "topic://prices", 4, "text", "#");
  await open("topics.jsp?filter=PRICES");
  assert.deepEqual((await cells("prices")).slice(1, 3), ["2", "4"]);
  assert.match((await cells("prices"))[5], /second/);
  await open("subscribers.jsp");
  assert.match(await page.locator("#active tbody").innerText(), /ledger\s+live/);
  assert.match(await page.locator("#offline tbody").innerText(), /archive\s+nightly\s+prices\s+n > 0\s+3/);
  await press("Delete", row("nightly"));
  await submit();
  assert.equal(await row("nightly").count(), 0);
});

test("scheduled jobs are listed and deleted", async () => {
  await app("send", "reminders", 2, "text", "#", "AMQ_SCHEDULED_DELAY", 3_600_000);
  await open("scheduled.jsp");
  const [first, second] = await column(1);
  assert.deepEqual(await column(6), ["3600000", "3600000"]);
  await press("Delete", row(first));
  await submit();
  assert.deepEqual(await column(1), [second]);
});

test("the charts follow the traffic", async () => {
  await open("");
  await page.getByText("● in: 0").waitFor();
  await app("send", "charted", 50, "text", "#");
  await page.getByText(/● in: [1-9]/).waitFor();
  assert.equal(await page.getByText(/● core \d/).count(), 2);
});

test("a long list is paged, sorted and filtered by keyboard", async () => {
  await app("send", Array.from({ length: 150 }, (_, index) => `z${1000 + index}`).join(), 1, "text", "#");
  const enter = () => Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  await open("queues.jsp");
  await page.keyboard.type("/Z1");
  await enter();
  await press("Next");
  assert.deepEqual((await column(1)).map((name) => name.slice(0, 5)), Array.from({ length: 50 }, (_, index) => `z${1100 + index}`));
  await open("queues.jsp");
  while ((await page.evaluate(() => document.activeElement.textContent)) !== "Number Of Pending Messages") await page.keyboard.press("Tab");
  await enter();
  assert.deepEqual((await column(2)).slice(0, 3), ["334", "50", "31"]);
});

test("a page of another site changes nothing", async () => {
  const bean = "org.apache.activemq:type=Broker,brokerName=localhost,destinationType=Queue,destinationName=orders";
  const html = `<form method=post action="${broker.url}/admin/purgeDestination.action?JMSDestination=orders"><button>form</button></form>
    <a href="${broker.url}/api/jolokia/exec/${bean}/purge">jolokia</a> <a href="${broker.url}/api/message/orders?type=queue">consume</a>`;
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(html));
  await once(site.listen(0, "127.0.0.1"), "listening");
  site.unref();
  for (const text of ["form", "jolokia", "consume"]) {
    await page.goto(`http://127.0.0.1:${site.address().port}/`);
    await press(text, page);
    assert.match(await page.content(), /from another site cannot change anything/);
  }
  assert.equal(await pending("orders"), 334);
});

test("every page fits a narrow screen, and follows the choice of light or dark", async () => {
  const [message] = (await broker.json("/api/queues/messages?queue=orders&limit=1")).messages;
  const paths = [
    ...["index", "queues", "topics", "subscribers", "connections", "scheduled", "deadLetters", "send"].map((name) => `${name}.jsp`),
    ...["browse.jsp", "queueGraph.jsp", "queueConsumers.jsp", "queueProducers.jsp"].map((name) => `${name}?JMSDestination=stuck`),
    "purgeDestination.action?JMSDestination=orders",
    `message.jsp?JMSDestination=orders&id=${message.headers.JMSMessageID}`,
  ];
  const looks = { light: [1400, "light"], dark: [1400, "dark"], narrow: [380, "light"] };
  for (const path of paths) {
    assert.equal((await open(path)).status(), 200);
    for (const [look, [width, colorScheme]] of Object.entries(looks)) {
      await Promise.all([page.setViewportSize({ width, height: 800 }), page.emulateMedia({ colorScheme })]);
      const [overflow, colour] = await page.evaluate(() => [document.body.scrollWidth - innerWidth, getComputedStyle(document.body).color]);
      assert.ok(overflow <= 0, `${path} is too wide when ${look}`);
      assert.equal(Number(colour.match(/\d+/)) > 128, colorScheme === "dark");
      if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${look}-${path.split(".")[0]}.png` });
    }
  }
});
