"""Typed calls to the crosscheck command. Nothing in this package verifies anything itself."""

from ._binary import CrosscheckError
from ._certificate import Certificate, TrustDecisionBlockedError
from ._client import Crosscheck
from ._receipts import Published, Receipt, Validation, approve, draft_comment, evaluate, publish, validate_receipt
from ._session import Session

__all__ = [
    "Certificate",
    "Crosscheck",
    "CrosscheckError",
    "Published",
    "Receipt",
    "Session",
    "TrustDecisionBlockedError",
    "Validation",
    "approve",
    "draft_comment",
    "evaluate",
    "publish",
    "validate_receipt",
]
