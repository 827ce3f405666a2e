import { randomUUID } from "node:crypto";
import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";

import { eventLine } from "./line.js";

export interface Observation {
  toolId: string;
  params: Record<string, unknown>;
  /** What the tool returned. A registry may take values from it. */
  result?: unknown;
  /** A call that failed claims nothing. */
  failed?: boolean;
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

  emitToolObserved(call: Timed<Observation & { schemaVersion?: 1 | 2 }>): RunEvent {
    const { toolId, timestamp, schemaVersion } = call;
    requireIds({ toolId });
    const version = schemaVersion ?? this.#options.defaultToolObservedSchemaVersion ?? 2;
    return this.#emit("tool_observed", { seq: this.#calls++, ...observed(call), timestamp }, version);
  }

  emitToolObservedLangGraphCheckpoint(
    call: Timed<Observation & { threadId: string; checkpointNs: string; checkpointId: string }>,
  ): RunEvent {
    const { toolId, timestamp, threadId, checkpointNs, checkpointId } = call;
    requireIds({ toolId, threadId, checkpointId });
    const langgraphCheckpoint = { threadId, checkpointNs, checkpointId };
    return this.#emit("tool_observed", { seq: this.#calls++, ...observed(call), timestamp, langgraphCheckpoint }, 3);
  }

  /** A function that calls the tool and records its result. An exception is recorded as a failure. */
  recording<Params extends Record<string, unknown>, Result>(
    toolId: string,
    tool: (params: Params) => Result | Promise<Result>,
  ): (params: Params) => Promise<Result> {
    return async (params) => {
      // The tool may change its parameters, so they are copied first.
      const given = JSON.parse(eventLine(params)) as Params;
      let result: Result;
      try {
        result = await tool(params);
      } catch (error) {
        this.emitToolObserved({ toolId, params: given, result: String(error), failed: true });
        throw error;
      }
      this.emitToolObserved({ toolId, params: given, result });
      return result;
    };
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

/** A tool may return anything, so a result that JSON cannot hold is recorded as the text that says why. */
function observed({ toolId, params, result, failed }: Observation): object {
  return { toolId, params, result: result === undefined ? undefined : JSON.parse(eventLine(result)), failed };
}

function requireIds(ids: Record<string, string>): void {
  for (const [name, id] of Object.entries(ids)) {
    if (typeof id !== "string" || id.trim() === "") throw new TypeError(`${name} must be a string that is not blank.`);
  }
}
