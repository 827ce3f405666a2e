#!/usr/bin/env node
// The `crosscheck` command: runs the carried program, and ends as it ends.

import { spawn } from "node:child_process";
import { isatty } from "node:tty";

import { carriedProgram, platform } from "./carried.js";

/** Exits 2, because 1 would mean that the work failed its checks. */
function refuse(reason: string): never {
  console.error(`BLOCKED: ${reason}.\nBuild crosscheck from its source with \`cargo install\`, and run that copy.`);
  process.exit(2);
}

const program = carriedProgram() ?? refuse(`this package has no crosscheck program for ${platform}`);
const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });

// The program cleans up after one signal, and exits at once on a second. A terminal sends Ctrl-C to both processes,
// so that one is not passed on.
const hasTerminal = [0, 1, 2].some((descriptor) => isatty(descriptor));
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const) {
  process.on(signal, () => {
    if (signal !== "SIGINT" || !hasTerminal) child.kill(signal);
  });
}
child.on("error", (error) => refuse(`cannot start ${program}: ${error.message}`));
child.on("exit", (status, signal) => {
  process.exitCode = status ?? 2;
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
