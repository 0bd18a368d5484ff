// A broker in a child process, and a JMS client to load it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

export const PASSWORD = "a long phrase";
export const basic = (user, password) => `Basic ${btoa(`${user}:${password}`)}`;

/** Retries until `check` stops throwing. Only a test that is about to fail waits long. */
export async function eventually(check) {
  for (const deadline = Date.now() + 20_000; ; await sleep(20)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export class Broker {
  folder = mkdtempSync(join(tmpdir(), "ringmq-console-"));
  data = join(this.folder, "data");
  log = "";

  constructor(config = "", environment = { RINGMQ_ADMIN_PASSWORD: PASSWORD }) {
    this.environment = environment;
    writeFileSync(join(this.folder, "config"), `[[listeners]]\naddress = "127.0.0.1:0"\n${config}`);
  }

  async start(console = "127.0.0.1:0") {
    const flags = ["--config", join(this.folder, "config"), "--data", this.data, "--shards", "2", "--console", console];
    this.log = "";
    this.process = spawn(process.env.RINGMQ, ["serve", ...flags], { env: this.environment });
    this.process.stderr.on("data", (text) => (this.log += text));
    this.ended = once(this.process, "close");
    await eventually(() => assert.match(this.log, / ready | ERROR /));
    this.url = this.log.match(/url=(http:\S+)\/admin/)?.[1];
    this.address = this.log.match(/ listening .*address=(\S+)/)?.[1];
    return this;
  }

  /** Returns the exit status. */
  async kill(signal = "SIGKILL") {
    this.process.kill(signal);
    return (await this.ended)[0];
  }

  async remove() {
    this.java?.kill();
    await this.kill();
    rmSync(this.folder, { recursive: true });
  }

  fetch(path, { headers, ...options } = {}) {
    return fetch(this.url + path, { ...options, headers: { authorization: basic("admin", PASSWORD), ...headers } });
  }

  async text(path, options) {
    const response = await this.fetch(path, options);
    assert.equal(response.status, 200, path);
    return response.text();
  }

  async json(path, options) {
    return JSON.parse(await this.text(path, options));
  }

  async queue(name) {
    return (await this.json("/api/queues")).find((queue) => queue.name === name);
  }

  /** Runs one of the operator's commands against this broker. */
  async command(words, input = "") {
    const child = spawn(process.env.RINGMQ, [...words, "--console", this.url, "--data", this.data], { env: this.environment });
    child.stdin.end(input);
    const [output, errors, [status]] = await Promise.all([child.stdout.toArray(), child.stderr.toArray(), once(child, "close")]);
    return { status, bytes: Buffer.concat(output), text: output.join(""), errors: errors.join("") };
  }

  /** Opens a JMS connection with a transacted session. The result runs the commands of Traffic.java on it. */
  async client(id, options = "") {
    const flags = ["-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"];
    this.java ??= spawn("java", [...flags, "Traffic", `tcp://${this.address}`], { stdio: ["pipe", "pipe", "inherit"] });
    this.answers ??= createInterface(this.java.stdout)[Symbol.asyncIterator]();
    const run = async (command, ...words) => {
      this.java.stdin.write(`${[command, id, ...words].join("\t")}\n`);
      const [verdict, ...texts] = (await this.answers.next()).value.split("\t");
      assert.equal(verdict, "ok", texts[0]);
      return texts;
    };
    await run("open", options);
    return run;
  }
}
