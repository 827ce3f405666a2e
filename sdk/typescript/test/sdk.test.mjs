// Runs against the installed package, in a folder where `crosscheck init --framework next` has run.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";

import * as sdk from "crosscheck";
import { createNextRouteHandler } from "crosscheck/next";

import { POST } from "./built/route.js";

const options = { registryPath: "agentskeptic/tools.json", databaseUrl: "demo.db" };
const client = new sdk.Crosscheck(options);
const saved = (recordId, status = "active") => ({ toolId: "crm.upsert_contact", params: { recordId, fields: { status } } });
const event = (workflowId, recordId) => ({ schemaVersion: 1, workflowId, seq: 0, type: "tool_observed", ...saved(recordId) });
const codes = (certificate) => certificate.explanation.details.map(({ code }) => code);
const post = (body) => new Request("http://localhost/api/verify", { method: "POST", body });

test("check gives a certificate for each verdict, and leaves nothing behind", async () => {
  const before = readdirSync(".");
  assert.equal((await client.check({ workflowId: "wf_complete" })).highStakesReliance, "permitted");
  assert.deepEqual(codes(await client.check({ workflowId: "--w", observations: [saved("c2")] })), ["ROW_ABSENT"]);
  assert.deepEqual(codes(await client.check({ workflowId: "wf_complete", observations: [] })), ["NO_STEPS_FOR_WORKFLOW"]);
  for (const status of [NaN, new Date("never")]) {
    assert.equal(codes(await client.check({ workflowId: "w", observations: [saved("c1", status)] }))[0], "MALFORMED_EVENT_LINE");
  }
  assert.equal((await client.check({ workflowId: "w", capturePath: "agentskeptic/events.ndjson" })).steps.length, 2);
  assert.deepEqual(readdirSync("."), before);
});

test("verify takes a snapshot, records results and finds a change with no call", async () => {
  const databaseUrl = join(mkdtempSync("copy-"), "demo.db");
  copyFileSync("demo.db", databaseUrl);
  const own = new sdk.Crosscheck({ ...options, databaseUrl });
  const upsert = ({ recordId }) => {
    if (recordId === "refused") throw new Error("locked");
    execFileSync("sqlite3", [databaseUrl, `INSERT INTO contacts VALUES ('${recordId}', '', 'active')`]);
    return new Map();
  };
  const honest = await own.verify({ workflowId: "w" }, async (emitter) => {
    const save = emitter.recording("crm.upsert_contact", upsert);
    await assert.rejects(save(saved("refused").params), /locked/);
    await save(saved("c5").params);
    return "done";
  });
  assert.deepEqual([honest.value, honest.certificate.highStakesReliance], ["done", "permitted"]);
  const { certificate } = await own.verify({ workflowId: "w" }, (emitter) => {
    upsert({ recordId: "c6" });
    emitter.emitToolObserved(saved("c5"));
  });
  assert.deepEqual(codes(certificate), ["UNEXPLAINED_CHANGE"]);
});

test("a refusal carries the envelope's code", async () => {
  const request = { workflowId: "w", observations: [saved("c1")] };
  await assert.rejects(client.check({ ...request, databaseUrl: "none.db" }), { code: "SQLITE_DATABASE_OPEN_FAILED" });
  await assert.rejects(new sdk.Crosscheck({ ...options, registryPath: "none" }).check(request), { code: "REGISTRY_READ_FAILED" });
  await assert.rejects(client.check({ ...request, projectRoot: "none" }), { code: "BINARY_NOT_STARTED" });
});

test("an eventual policy waits, and a late row is unknown", async () => {
  const verificationPolicy = { consistencyMode: "eventual", verificationWindowMs: 20, pollIntervalMs: 10 };
  const certificate = await new sdk.Crosscheck({ ...options, verificationPolicy }).check({ workflowId: "wf_missing" });
  assert.deepEqual(codes(certificate), ["ROW_NOT_OBSERVED_WITHIN_WINDOW"]);
});

test("the database's address is not in the command line", async (context) => {
  const spy = join(mkdtempSync("spy-"), "crosscheck");
  writeFileSync(spy, `#!/bin/sh\necho "$@" > "$0.words"\nexec "${resolve("node_modules/.bin/crosscheck")}" "$@"\n`, { mode: 0o755 });
  process.env.CROSSCHECK_BIN = spy;
  context.after(() => delete process.env.CROSSCHECK_BIN);
  assert.equal((await client.check({ workflowId: "wf_complete" })).stateRelation, "matches_expectations");
  assert.doesNotMatch(readFileSync(`${spy}.words`, "utf8"), /demo\.db/);
});

test("a gate holds back what cannot be undone", async () => {
  const gate = client.gate({ workflowId: "w" });
  assert.throws(() => gate.assertEmissionQuality(), { code: "EMIT_LINT_FAILED" });
  gate.appendRunEvent(event("other", "c2"));
  gate.appendRunEvent(event("w", "c1"));
  gate.assertEmissionQuality();
  await gate.assertSafeForIrreversibleAction();
  gate.appendRunEvent({ ...event("w", "c2"), seq: 1 });
  await assert.rejects(gate.assertSafeForIrreversibleAction(), { name: "TrustDecisionBlockedError", trustDecision: "unsafe" });
  gate.appendRunEvent({ workflowId: "w" });
  await assert.rejects(gate.assertSafeForIrreversibleAction(), { trustDecision: "unknown" });
  assert.throws(() => gate.assertEmissionQuality(), { code: "EMIT_LINT_FAILED" });
});

test("every event of the emitter is valid and linked", async () => {
  const [sink, file] = [new sdk.BufferSink(), new sdk.NdjsonFileSink(join(mkdtempSync("sink-"), "new/events.ndjson"))];
  const emitter = client.createEmitter({ workflowId: "w", sink });
  emitter.emitModelTurn({ status: "completed", timestamp: "2031-01-02T03:04:05Z" });
  emitter.emitRetrieval({ source: "docs", status: "ok", hitCount: 1 });
  emitter.emitToolSkipped({ toolId: "mail", reason: "not needed" });
  emitter.emitToolObservedLangGraphCheckpoint({ ...saved("c1"), threadId: "t", checkpointNs: "", checkpointId: "1" });
  emitter.finalizeRun();
  assert.throws(() => emitter.emitToolObserved({ toolId: " ", params: {} }), TypeError);

  const gate = client.gate("w");
  for (const each of sink.snapshot()) {
    gate.appendRunEvent(each);
    file.write(each);
  }
  gate.assertEmissionQuality();
  assert.deepEqual(readFileSync(file.path), gate.toNdjsonUtf8());
  assert.equal((await gate.evaluateCertificate()).checkpointVerdicts[0].verdict, "verified");
  gate.appendRunEvent(sink.snapshot()[0]);
  assert.throws(() => gate.assertEmissionQuality(), /given twice/);
});

test("the route that init wrote answers a real request", async () => {
  const response = await POST(post(JSON.stringify({ workflowId: "w", events: [event("w", "c2")] })));
  assert.deepEqual(codes(await response.json()), ["ROW_ABSENT"]);

  const echo = async (gate, request) => [gate.workflowId, await request.text()];
  assert.deepEqual(await (await createNextRouteHandler(client, echo)(post("not JSON"))).json(), ["api", "not JSON"]);
  const strict = createNextRouteHandler(client, echo, { strictEmissionQuality: true });
  await assert.rejects(strict(post("{}")), { code: "EMIT_LINT_FAILED" });
});

test("work is evaluated, validated and published", async () => {
  const cwd = mkdtempSync("gate-");
  mkdirSync(join(cwd, "work"));
  mkdirSync(join(cwd, "threads"));
  writeFileSync(join(cwd, "work/price"), "10");
  writeFileSync(join(cwd, "plan.toml"), "[[criterion]]\nid = 'price'\nrun = 'grep -x 10 price'");
  const work = { cwd, target: "work", plan: "plan.toml" };
  const receipt = await sdk.evaluate({ ...work, producer: "builder", publishTo: ["worker"], output: "packet" });
  assert.equal(receipt.verdict, "PASS");

  const packet = { ...work, packet: "packet" };
  const body = await sdk.draftComment(packet);
  const approval = await sdk.approve({ cwd, packet: "packet", body, to: ["worker"] });
  assert.equal((await sdk.publish({ ...packet, body, approval, workerDir: "threads" })).complete, true);
  assert.equal((await sdk.validateReceipt(packet)).gate_cleared, true);
  writeFileSync(join(cwd, "work/price"), "11");
  await assert.rejects(sdk.validateReceipt(packet), { code: "BLOCKED", message: /changed/ });
  assert.equal((await sdk.evaluate({ ...work, producer: "builder" })).verdict, "FAIL");
});
