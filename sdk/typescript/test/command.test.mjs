// Runs against the installed package's `crosscheck` command.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

const command = "node_modules/.bin/crosscheck";

/** A scratch folder, and the arguments that evaluate an almost empty target in it with one command. */
function evaluation(run) {
  const folder = mkdtempSync("command-");
  const [target, plan, packet] = ["work", "plan.toml", "packet"].map((name) => join(folder, name));
  mkdirSync(target);
  writeFileSync(join(target, "file"), "");
  writeFileSync(plan, `[[criterion]]\nid = "only"\nrun = "${run}"\n`);
  return { packet, words: ["evaluate", "--producer", "p", "--target", target, "--plan", plan, "--output", packet] };
}

test("the command exits with the program's verdict", () => {
  const statuses = ["true", "false", "no-such-program"].map((run) => spawnSync(command, evaluation(run).words).status);
  assert.deepEqual(statuses, [0, 1, 2]);
});

test("a signal reaches the program, which removes its unfinished packet", { timeout: 30_000 }, async () => {
  const { packet, words } = evaluation("sleep 60");
  const child = spawn(command, words, { stdio: "ignore" });
  const evidence = join(packet, "evidence");
  while (!existsSync(evidence) || readdirSync(evidence).length === 0) await setTimeout(20);
  child.kill("SIGTERM");
  const [status] = await once(child, "exit");
  assert.deepEqual([status, existsSync(packet)], [2, false]);
});

test("a platform with no program is BLOCKED", () => {
  const copy = mkdtempSync("no-program-");
  for (const name of ["dist", "package.json"]) {
    cpSync(join("node_modules/crosscheck", name), join(copy, name), { recursive: true });
  }
  const { status, stderr } = spawnSync(process.execPath, [join(copy, "dist/cli.js")], { encoding: "utf8" });
  assert.equal(status, 2);
  assert.match(stderr, /^BLOCKED: this package has no crosscheck program for /);
});
