export { CrosscheckError } from "./binary.js";
export type * from "./certificate.js";
export { Crosscheck, type CheckRequest, type CrosscheckOptions, type Scope, type VerificationPolicy } from "./client.js";
export * from "./emitter.js";
export { type Gate, TrustDecisionBlockedError } from "./gate.js";
export * from "./receipts.js";
