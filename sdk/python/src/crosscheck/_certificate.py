"""An Outcome Certificate, version 3."""

from typing import Any, Literal, NotRequired, TypedDict


class Detail(TypedDict):
    code: str
    message: str


class Explanation(TypedDict):
    headline: str
    details: list[Detail]


class Step(TypedDict):
    seq: int
    toolId: str
    releaseCritical: bool
    declaredAction: str
    expectedOutcome: str
    observedOutcome: str


class Certificate(TypedDict):
    schemaVersion: Literal[3]
    workflowId: str
    runKind: str
    stateRelation: Literal["matches_expectations", "does_not_match", "not_established"]
    highStakesReliance: Literal["permitted", "prohibited"]
    releaseCriticalVerdict: Literal["trusted", "not_trusted", "unknown"]
    relianceRationale: str
    intentSummary: str
    explanation: Explanation
    steps: list[Step]
    humanReport: str
    evidenceCompleteness: dict[str, Any]
    failureSpine: dict[str, Any]
    checkpointVerdicts: NotRequired[list[dict[str, Any]]]
    correctnessDefinition: NotRequired[dict[str, Any]]


class TrustDecisionBlockedError(Exception):
    """The stores do not bear the calls out (`unsafe`), or could not be read (`unknown`)."""

    def __init__(self, certificate: Certificate) -> None:
        super().__init__(certificate)
        self.certificate = certificate
        self.trust_decision: str = certificate["failureSpine"]["trustDecision"]

    def __str__(self) -> str:
        return self.certificate["humanReport"]
