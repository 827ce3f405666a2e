export type TrustDecision = "safe" | "unsafe" | "unknown";

/** An Outcome Certificate, version 3. */
export interface OutcomeCertificate {
  schemaVersion: 3;
  workflowId: string;
  runKind: "contract_sql" | "contract_sql_langgraph_checkpoint_trust" | "quick_preview";
  stateRelation: "matches_expectations" | "does_not_match" | "not_established";
  highStakesReliance: "permitted" | "prohibited";
  releaseCriticalVerdict: "trusted" | "not_trusted" | "unknown";
  relianceRationale: string;
  intentSummary: string;
  explanation: { headline: string; details: { code: string; message: string }[] };
  steps: CertifiedStep[];
  humanReport: string;
  evidenceCompleteness: { blockerCategory: string; nextActions: { id: string; text: string }[]; [more: string]: unknown };
  failureSpine: { trustDecision: TrustDecision; summary: string; primaryCodes: string[]; [more: string]: unknown };
  checkpointVerdicts?: { checkpointKey: string; verdict: "verified" | "inconsistent" | "incomplete"; seqs: number[] }[];
  correctnessDefinition?: Record<string, unknown>;
}

export interface CertifiedStep {
  seq: number;
  toolId: string;
  releaseCritical: boolean;
  declaredAction: string;
  expectedOutcome: string;
  observedOutcome: string;
}
