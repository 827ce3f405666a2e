// Running the crosscheck command. Nothing in this package verifies anything itself.

import { spawn, spawnSync } from "node:child_process";
import { resolve } from "node:path";

import { carriedProgram } from "./carried.js";

/** There is no result. `code` is that of the command's error envelope, or `BLOCKED` for a refusal of the gate. */
export class CrosscheckError extends Error {
  override readonly name = "CrosscheckError";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export interface Invocation {
  command: string;
  /** Keyed by the flag's name in camel case. */
  flags: object;
  operand?: string | undefined;
  cwd?: string | undefined;
  env?: Record<string, string | undefined>;
}

export interface Answer<Document> {
  status: number;
  document: Document;
}

export function run<Document>(invocation: Invocation): Promise<Answer<Document>> {
  return new Promise<Ended>((ended) => {
    const child = spawn(program(), words(invocation), { ...settings(invocation), stdio: ["ignore", "pipe", "pipe"] });
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    child.stdout.on("data", (chunk: Buffer) => stdout.push(chunk));
    child.stderr.on("data", (chunk: Buffer) => stderr.push(chunk));
    child.on("error", (error) => ended({ error, status: null, stdout: null, stderr: null }));
    child.on("close", (status) => ended({ status, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr) }));
  }).then((ended) => answer(ended, invocation));
}

export function runNow<Document>(invocation: Invocation): Answer<Document> {
  return answer(spawnSync(program(), words(invocation), { ...settings(invocation), maxBuffer: Infinity }), invocation);
}

interface Ended {
  error?: Error | undefined;
  status: number | null;
  stdout: Buffer | null;
  stderr: Buffer | null;
}

function program(): string {
  const named = process.env["CROSSCHECK_BIN"];
  return named ? resolve(named) : (carriedProgram() ?? "crosscheck");
}

function settings({ cwd, env }: Invocation) {
  return { cwd, env: { ...process.env, ...env } };
}

/** A value is joined to its flag, so that one which starts with `-` stays a value. */
function words({ command, flags, operand }: Invocation): string[] {
  const given = Object.entries(flags).flatMap(([name, values]) => {
    const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
    const set = [values].flat().filter((value) => value !== undefined && value !== false);
    return set.map((value) => (value === true ? flag : `${flag}=${value}`));
  });
  return [command, "--json", ...given, ...(operand === undefined ? [] : ["--", operand])];
}

function answer<Document>({ error, status, stdout, stderr }: Ended, { cwd }: Invocation): Answer<Document> {
  if (error) {
    const remedy = "Check that folder, and put crosscheck on PATH or name it in CROSSCHECK_BIN.";
    throw new CrosscheckError("BINARY_NOT_STARTED", `Cannot start crosscheck in ${cwd ?? "."}: ${error.message}. ${remedy}`);
  }
  if (status !== null && status <= 2 && stdout?.length) {
    return { status, document: JSON.parse(stdout.toString()) as Document };
  }
  const said = stderr?.toString().trim() ?? "";
  if (status === 3) {
    const envelope = JSON.parse(said.slice(said.lastIndexOf("\n") + 1)) as { code: string; message: string };
    throw new CrosscheckError(envelope.code, envelope.message);
  }
  throw new CrosscheckError(status === 2 ? "BLOCKED" : "INTERNAL_ERROR", said || "crosscheck was stopped.");
}
