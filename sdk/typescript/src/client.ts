import { join, resolve } from "node:path";

import { CrosscheckError, run, runNow } from "./binary.js";
import type { OutcomeCertificate } from "./certificate.js";
import { Emitter, type EmitterOptions, type Observation } from "./emitter.js";
import { Gate } from "./gate.js";
import { Scratch } from "./scratch.js";

const DATABASE_VARIABLE = "CROSSCHECK_SDK_DATABASE";

export type VerificationPolicy =
  | { consistencyMode: "strong"; verificationWindowMs?: number; pollIntervalMs?: number }
  | { consistencyMode: "eventual"; verificationWindowMs: number; pollIntervalMs: number };

export interface CrosscheckOptions {
  registryPath: string;
  /** A SQLite file, or a `postgres://` or `mysql://` URL. It never appears in a command line. */
  databaseUrl?: string;
  /** Where paths start. The default is the working folder. */
  projectRoot?: string;
  verificationPolicy?: VerificationPolicy;
}

export interface CheckRequest {
  workflowId: string;
  /** Without these or `capturePath`, the project's `agentskeptic/events.ndjson` is checked. */
  observations?: Observation[];
  /** An agent's raw log. */
  capturePath?: string;
  /** A snapshot from before the run. With it, every change must have a call. */
  beforePath?: string;
  databaseUrl?: string;
  projectRoot?: string;
}

/** The part of a database that is the agent's. The default is all of it. */
export interface Scope {
  tables?: string[];
  /** Each is `TABLE` or `TABLE.COLUMN`. */
  ignore?: string[];
}

/** Sets an agent's tool calls against the stores. */
export class Crosscheck {
  readonly #options: CrosscheckOptions & { projectRoot: string };

  constructor(options: CrosscheckOptions) {
    this.#options = { ...options, projectRoot: resolve(options.projectRoot ?? ".") };
  }

  /** Resolves to the certificate whatever its verdict, and rejects if there is none. */
  async check(request: CheckRequest): Promise<OutcomeCertificate> {
    if (!request.observations) return this.#check(request);
    const { gate, emitter } = this.#recorder(request);
    for (const observation of request.observations) emitter.emitToolObserved(observation);
    return gate.evaluateCertificate();
  }

  /** Copies the database's rows to a private file, which `check` takes as `beforePath`. */
  async snapshot(output: string, { tables, ignore }: Scope = {}): Promise<void> {
    const { databaseUrl, projectRoot: cwd } = this.#options;
    const flags = { dbEnv: DATABASE_VARIABLE, output, tables, ignore };
    await run({ command: "snapshot", flags, cwd, env: { [DATABASE_VARIABLE]: databaseUrl } });
  }

  /** Takes a snapshot, runs the agent, and checks that every change has a call and every call its change. */
  async verify<Value>(
    request: { workflowId: string } & Scope,
    agent: (emitter: Emitter) => Value | Promise<Value>,
  ): Promise<{ value: Value; certificate: OutcomeCertificate }> {
    using scratch = new Scratch();
    const beforePath = join(scratch.folder, "before");
    await this.snapshot(beforePath, request);
    const { gate, emitter } = this.#recorder({ workflowId: request.workflowId, beforePath });
    const value = await agent(emitter);
    return { value, certificate: await gate.evaluateCertificate() };
  }

  /** An empty buffer for one workflow's events. */
  gate(workflow: string | { workflowId: string }): Gate {
    return this.#gate(typeof workflow === "string" ? { workflowId: workflow } : workflow);
  }

  createEmitter(options: EmitterOptions): Emitter {
    return new Emitter(options);
  }

  #recorder(request: CheckRequest): { gate: Gate; emitter: Emitter } {
    const gate = this.#gate(request);
    const sink = { write: (event: unknown) => gate.appendRunEvent(event) };
    return { gate, emitter: this.createEmitter({ workflowId: request.workflowId, sink }) };
  }

  #gate(request: CheckRequest): Gate {
    return new Gate(request.workflowId, {
      check: (events, byCheckpoint) => this.#check(request, events, byCheckpoint),
      countMalformed: (events) => this.#countMalformed(request.workflowId, events),
    });
  }

  async #check(request: CheckRequest, events?: Uint8Array, byCheckpoint?: boolean): Promise<OutcomeCertificate> {
    const { registryPath, verificationPolicy: policy, databaseUrl, projectRoot } = this.#options;
    const database = request.databaseUrl ?? databaseUrl;
    const waiting = policy?.consistencyMode === "eventual" ? policy : undefined;
    using scratch = new Scratch();
    const flags = {
      workflowId: request.workflowId,
      project: ".",
      registry: registryPath,
      events: events && scratch.write("events.ndjson", events),
      capture: request.capturePath,
      before: request.beforePath,
      dbEnv: database === undefined ? undefined : DATABASE_VARIABLE,
      consistency: policy?.consistencyMode,
      verificationWindowMs: waiting?.verificationWindowMs,
      pollIntervalMs: waiting?.pollIntervalMs,
      langgraphCheckpointTrust: byCheckpoint,
      noHumanReport: true,
      receiptDir: scratch.folder,
    };
    const [cwd, env] = [request.projectRoot ?? projectRoot, { [DATABASE_VARIABLE]: database }];
    return (await run<OutcomeCertificate>({ command: "check", flags, cwd, env })).document;
  }

  #countMalformed(workflowId: string, events: Uint8Array): number {
    type Report = { eventLoad?: { malformedEventLineCount: number }; structuralIssues: { message: string }[] };
    using scratch = new Scratch();
    const flags = { workflowId, registry: this.#options.registryPath, events: scratch.write("events.ndjson", events) };
    const { document } = runNow<Report>({ command: "validate-registry", flags, cwd: this.#options.projectRoot });
    if (document.eventLoad) return document.eventLoad.malformedEventLineCount;
    throw new CrosscheckError("REGISTRY_SCHEMA_INVALID", document.structuralIssues.map(({ message }) => message).join("; "));
  }
}
