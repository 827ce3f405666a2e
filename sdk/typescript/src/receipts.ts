// The gate: each option is the command's flag of that name. A refusal rejects with the code `BLOCKED`.

import { run } from "./binary.js";
import { Scratch } from "./scratch.js";

export type Verdict = "PASS" | "FAIL" | "BLOCKED";

export interface Receipt {
  verdict: Verdict;
  gate_cleared: boolean;
  problems: { code: string; observation: string; action: string; [more: string]: unknown }[];
  [more: string]: unknown;
}

export interface WorkOptions {
  /** Where the command runs, and so where paths start. */
  cwd?: string;
  target?: string;
  base?: string;
  rev?: string;
  pr?: string | number;
  plan?: string;
  key?: string;
  trust?: string[];
}

export interface Terms {
  handoff?: string;
  waive?: string[];
  sandbox?: "auto" | "bubblewrap" | "landlock" | "seatbelt" | "none";
}

export interface EvaluateOptions extends WorkOptions, Terms {
  producer?: string;
  verifier?: string;
  inheritedContext?: boolean;
  targetWriteOwned?: boolean;
  intent?: string;
  publishTo?: string[];
  output?: string;
  reuse?: string[];
  noReuse?: boolean;
}

export interface PacketOptions extends WorkOptions {
  /** The default is this target's newest. */
  packet?: string;
}

export interface Validation {
  verdict: Verdict;
  /** Rely on this, not on the call's success: a valid FAIL also resolves. */
  gate_cleared: boolean;
  /** The commit to merge, if one was cleared. */
  commit: string | null;
  signer: string;
  target: Record<string, string>;
  receipt: Receipt;
}

export interface PublishOptions extends PacketOptions {
  /** The comment's text, as it was reviewed. */
  body: string;
  /** What `approve` gave for that text. */
  approval: object;
  workerDir?: string;
  workerCommand?: string;
  githubActorId?: number;
}

export async function evaluate({ cwd, ...flags }: EvaluateOptions): Promise<Receipt> {
  return (await run<Receipt>({ command: "evaluate", flags, cwd })).document;
}

export async function validateReceipt(options: PacketOptions & Terms & { allowDirty?: boolean } = {}): Promise<Validation> {
  const { cwd, packet, ...flags } = options;
  return (await run<Validation>({ command: "validate-receipt", flags, operand: packet, cwd })).document;
}

/** The comment for a person to review. Nothing is sent. */
export async function draftComment({ cwd, packet, ...flags }: PacketOptions = {}): Promise<string> {
  return (await run<{ body: string }>({ command: "publish", flags: { ...flags, draft: true }, operand: packet, cwd })).document.body;
}

/** The approval of a reviewed comment, for the destinations with these ids. */
export async function approve(options: { cwd?: string; packet: string; body: string; to: string[] }): Promise<object> {
  using scratch = new Scratch();
  const flags = { body: scratch.write("body.md", options.body), to: options.to };
  return (await run<object>({ command: "approve", flags, operand: options.packet, cwd: options.cwd })).document;
}

/** `complete` says whether every authorized destination now has the comment. */
export async function publish(options: PublishOptions): Promise<{ complete: boolean; receipt: Receipt }> {
  const { cwd, packet, body, approval, ...rest } = options;
  using scratch = new Scratch();
  const files = { body: scratch.write("body.md", body), approval: scratch.write("approval.json", JSON.stringify(approval)) };
  const { status, document } = await run<Receipt>({ command: "publish", flags: { ...rest, ...files }, operand: packet, cwd });
  return { complete: status === 0, receipt: document };
}
