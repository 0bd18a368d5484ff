// Who gets in, and what becomes of an operator's work when the broker stops.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { test } from "node:test";
import { Broker, PASSWORD, basic, eventually } from "./rig.js";

async function start(context, ...settings) {
  const broker = new Broker(...settings);
  context.after(() => broker.remove());
  return broker.start();
}

const as = (password) => ({ headers: { authorization: basic("admin", password) } });
const act = (broker, action, headers) => broker.fetch(`/admin/${action}`, { method: "POST", redirect: "manual", headers });

test("everything but /health needs a login, and failed logins are limited", async (context) => {
  const broker = await start(context);
  assert.equal((await fetch(`${broker.url}/health`)).status, 200);
  for (const path of ["/", "/admin/", "/admin/xml/queues.jsp", "/api/jolokia", "/api/message/a", "/api/queues", "/metrics", "/other"]) {
    assert.equal((await fetch(broker.url + path)).status, 401, path);
  }
  for (let attempt = 0; attempt < 10; attempt++) assert.equal((await broker.fetch("/metrics", as("admin"))).status, 401);
  assert.equal((await broker.fetch("/metrics")).status, 429);
});

test("the first start makes a password that only the owner can read, and the commands find it", async (context) => {
  const broker = await start(context, "", {});
  const file = broker.log.match(/file="(.*)"/)[1];
  const password = readFileSync(file, "utf8").trim();
  assert.deepEqual([statSync(file).mode & 0o777, broker.log.includes(password)], [0o600, false]);
  await broker.kill();
  await broker.start();
  assert.equal((await broker.fetch("/metrics", as(password))).status, 200);
  assert.equal((await broker.command(["queues"])).status, 0);
});

test("the configuration can hold the password", async (context) => {
  const broker = await start(context, `[console]\nadmin_password = "from the file"\n`, {});
  assert.equal((await broker.fetch("/metrics", as("from the file"))).status, 200);
});

test("a console port that is taken stops the start", async (context) => {
  const [first, second] = [await start(context), new Broker()];
  context.after(() => second.remove());
  await second.start(new URL(first.url).host);
  assert.equal((await second.ended)[0], 1);
  assert.match(second.log, /cannot listen on 127.0.0.1/);
});

test("a browser must show that it is on our own page, a script need not, and each change is logged", async (context) => {
  const broker = await start(context);
  const browser = { "user-agent": "Mozilla/5.0" };
  for (const [headers, status] of [
    [{ origin: "http://other.invalid" }, 403],
    [{ origin: "null" }, 403],
    [browser, 403],
    [{ ...browser, origin: "http://127.0.0.1:1" }, 403],
    [{ ...browser, referer: `${broker.url}/admin/` }, 303],
    [{ origin: "http://localhost" }, 303],
    [{}, 303],
  ]) {
    assert.equal((await act(broker, "createDestination.action?JMSDestination=a%0Ab", headers)).status, status, JSON.stringify(headers));
  }
  await eventually(() => assert.match(broker.log, /INFO .*user="admin" .*change=Create\("queue:\/\/a\\nb"\)/));
  assert.ok(!broker.log.includes(PASSWORD));
});

test("an oversized request is refused", async (context) => {
  const broker = await start(context);
  assert.equal((await broker.fetch("/api/jolokia", { method: "POST", body: " ".repeat((1 << 20) + 1) })).status, 413);
  assert.equal((await broker.fetch(`/api/message/a?JMSType=${"x".repeat(20_000)}`, { method: "POST" })).status, 400);
});

test("a kill in the middle of a move leaves every message in exactly one queue, in order", async (context) => {
  const [broker, count] = [await start(context), 20_000];
  execFileSync(process.env.RINGMQ, ["bench", "backlog-fill", "--url", `tcp://${broker.address}`, "--messages", `${count}`, "--size", "64"], { stdio: "pipe" });
  const { name } = (await broker.json("/api/queues")).find((queue) => queue.pending === count);
  const ids = async (queue) =>
    (await broker.command(["browse", queue, "--limit", "0"])).text.split("\n").slice(1, -1).map((line) => line.split(" ")[0]);
  const sent = await ids(name);
  // After a restart the bodies are on disk.
  await broker.kill();
  await broker.start();
  const move = `moveMessage.action?JMSDestination=${name}&destination=target&all=true`;
  assert.equal((await act(broker, move.replace("all=true", "messageId="))).status, 400);
  act(broker, move).catch(() => "the broker is about to be killed");
  await eventually(async () => assert.ok((await broker.queue("target")).pending > 3000));
  await broker.kill();
  await broker.start();
  await act(broker, move);
  await broker.kill();
  await broker.start();
  assert.deepEqual([(await broker.queue(name)).pending, sent.length], [0, count]);
  assert.deepEqual(await ids("target"), sent);
});

test("the broker stops cleanly while a REST consumer waits", async (context) => {
  const broker = await start(context);
  broker.fetch("/api/message/a?type=queue").catch(() => "the broker is about to stop");
  await eventually(async () => assert.equal((await broker.queue("a")).consumers, 1));
  assert.equal(await broker.kill("SIGTERM"), 0);
});
