import { CrosscheckError } from "./binary.js";
import type { OutcomeCertificate } from "./certificate.js";
import { eventLine } from "./line.js";

/** The stores do not bear the calls out, or could not be read. */
export class TrustDecisionBlockedError extends Error {
  override readonly name = "TrustDecisionBlockedError";
  readonly trustDecision: "unsafe" | "unknown";

  constructor(readonly outcomeCertificate: OutcomeCertificate) {
    super(outcomeCertificate.humanReport);
    this.trustDecision = outcomeCertificate.failureSpine.trustDecision === "unsafe" ? "unsafe" : "unknown";
  }
}

interface Checker {
  check(events: Uint8Array, byCheckpoint: boolean): Promise<OutcomeCertificate>;
  countMalformed(events: Uint8Array): number;
}

interface Heading {
  workflowId?: unknown;
  schemaVersion?: unknown;
  runEventId?: unknown;
  parentRunEventId?: unknown;
}

/** One workflow's events, to be checked before something that cannot be undone. */
export class Gate {
  readonly #lines: string[] = [];
  readonly #ids = new Set<unknown>();
  readonly #checker: Checker;
  #hasCheckpoints = false;
  #brokenLink: string | undefined;

  constructor(
    readonly workflowId: string,
    checker: Checker,
  ) {
    this.#checker = checker;
  }

  /** Drops an event of another workflow. One that is not valid makes the verdict `unknown`. */
  appendRunEvent(event: unknown): void {
    const { workflowId, schemaVersion, runEventId: id, parentRunEventId: parent } = (event ?? {}) as Heading;
    if (typeof workflowId === "string" && workflowId !== "" && workflowId !== this.workflowId) return;
    this.#lines.push(eventLine(event));
    this.#hasCheckpoints ||= schemaVersion === 3;
    if (parent !== undefined && !this.#ids.has(parent)) this.#brokenLink ??= `The parent ${parent} is no earlier event.`;
    if (id !== undefined && this.#ids.has(id)) this.#brokenLink ??= `The runEventId ${id} is given twice.`;
    this.#ids.add(id);
  }

  toNdjsonUtf8(): Buffer {
    return Buffer.from(this.#lines.join(""));
  }

  evaluateCertificate(): Promise<OutcomeCertificate> {
    return this.#checker.check(this.toNdjsonUtf8(), this.#hasCheckpoints);
  }

  /** Rejects with a `TrustDecisionBlockedError` unless the stores bear out every call. */
  async assertSafeForIrreversibleAction(): Promise<void> {
    const certificate = await this.evaluateCertificate();
    if (certificate.highStakesReliance !== "permitted") throw new TrustDecisionBlockedError(certificate);
  }

  /** Throws `EMIT_LINT_FAILED` unless there are events, all valid and rightly linked. It reads no store. */
  assertEmissionQuality(): void {
    const fault = this.#lines.length === 0 ? "There is no event." : (this.#brokenLink ?? this.#invalidity());
    if (fault) throw new CrosscheckError("EMIT_LINT_FAILED", fault);
  }

  #invalidity(): string | undefined {
    const count = this.#checker.countMalformed(this.toNdjsonUtf8());
    return count > 0 ? `${count} of the events are not valid. The certificate says why.` : undefined;
  }
}
