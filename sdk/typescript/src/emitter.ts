import { randomUUID } from "node:crypto";
import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";

import { eventLine } from "./line.js";

export interface Observation {
  toolId: string;
  params: Record<string, unknown>;
}

export interface RunEvent {
  schemaVersion: 1 | 2 | 3;
  workflowId: string;
  type: "tool_observed" | "model_turn" | "retrieval" | "control" | "tool_skipped";
  runEventId?: string;
  parentRunEventId?: string;
  [field: string]: unknown;
}

export interface Sink {
  write(event: RunEvent): void;
}

export class BufferSink implements Sink {
  readonly #events: RunEvent[] = [];

  /** Keeps a copy, because the caller may change its parameters later. */
  write(event: RunEvent): void {
    this.#events.push(JSON.parse(eventLine(event)) as RunEvent);
  }

  snapshot(): RunEvent[] {
    return [...this.#events];
  }
}

/** Appends each event to a file. */
export class NdjsonFileSink implements Sink {
  constructor(readonly path: string) {
    mkdirSync(dirname(path), { recursive: true });
  }

  write(event: RunEvent): void {
    appendFileSync(this.path, eventLine(event));
  }
}

export interface EmitterOptions {
  workflowId: string;
  sink: Sink;
  defaultToolObservedSchemaVersion?: 1 | 2;
}

type Timed<Fields> = Fields & { timestamp?: string };

/** Numbers a workflow's events and links each to the one before. */
export class Emitter {
  readonly #options: EmitterOptions;
  #calls = 0;
  #previous: string | undefined;

  constructor(options: EmitterOptions) {
    requireIds({ workflowId: options.workflowId });
    this.#options = options;
  }

  emitToolObserved({ toolId, params, timestamp, schemaVersion }: Timed<Observation & { schemaVersion?: 1 | 2 }>): RunEvent {
    requireIds({ toolId });
    const version = schemaVersion ?? this.#options.defaultToolObservedSchemaVersion ?? 2;
    return this.#emit("tool_observed", { seq: this.#calls++, toolId, params, timestamp }, version);
  }

  emitToolObservedLangGraphCheckpoint(
    call: Timed<Observation & { threadId: string; checkpointNs: string; checkpointId: string }>,
  ): RunEvent {
    const { toolId, params, timestamp, threadId, checkpointNs, checkpointId } = call;
    requireIds({ toolId, threadId, checkpointId });
    const langgraphCheckpoint = { threadId, checkpointNs, checkpointId };
    return this.#emit("tool_observed", { seq: this.#calls++, toolId, params, timestamp, langgraphCheckpoint }, 3);
  }

  emitModelTurn(turn: Timed<{ status: "completed" | "error" | "aborted" | "incomplete"; summary?: string }>): RunEvent {
    return this.#emit("model_turn", turn);
  }

  emitRetrieval(
    retrieval: Timed<{ source: string; status: "ok" | "empty" | "error"; querySummary?: string; hitCount?: number }>,
  ): RunEvent {
    requireIds({ source: retrieval.source });
    return this.#emit("retrieval", retrieval);
  }

  emitControl(
    control: Timed<{
      controlKind: "branch" | "loop" | "interrupt" | "gate" | "run_completed";
      decision?: "taken" | "skipped";
      label?: string;
    }>,
  ): RunEvent {
    return this.#emit("control", control);
  }

  emitToolSkipped(skipped: Timed<{ toolId: string; reason: string }>): RunEvent {
    requireIds({ toolId: skipped.toolId });
    return this.#emit("tool_skipped", skipped);
  }

  finalizeRun(end: Timed<object> = {}): RunEvent {
    return this.emitControl({ controlKind: "run_completed", ...end });
  }

  #emit(type: RunEvent["type"], fields: object, schemaVersion: RunEvent["schemaVersion"] = 2): RunEvent {
    const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
    const event: RunEvent = { schemaVersion, workflowId: this.#options.workflowId, type, ...given };
    if (schemaVersion > 1) {
      if (this.#previous) event.parentRunEventId = this.#previous;
      event.runEventId = this.#previous = randomUUID();
    }
    this.#options.sink.write(event);
    return event;
  }
}

function requireIds(ids: Record<string, string>): void {
  for (const [name, id] of Object.entries(ids)) {
    if (typeof id !== "string" || id.trim() === "") throw new TypeError(`${name} must be a string that is not blank.`);
  }
}
