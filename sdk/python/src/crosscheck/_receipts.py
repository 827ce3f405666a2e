"""The gate: each option is the command's flag of that name. A refusal raises with the code `BLOCKED`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, cast

from ._binary import StrPath, run

Verdict = Literal["PASS", "FAIL", "BLOCKED"]


class Receipt(TypedDict):
    verdict: Verdict
    gate_cleared: bool
    problems: list[dict[str, Any]]


class Validation(TypedDict):
    verdict: Verdict
    gate_cleared: bool
    commit: str | None
    signer: str
    target: dict[str, str]
    receipt: Receipt


class Published(NamedTuple):
    complete: bool
    """Whether every authorized destination now has the comment."""
    receipt: Receipt


class _Work(TypedDict, total=False):
    cwd: StrPath
    target: StrPath
    base: str
    rev: str
    pr: str | int
    plan: StrPath
    key: StrPath
    trust: list[StrPath]


class _Terms(_Work, total=False):
    handoff: StrPath
    waive: list[str]
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"]


class _Evaluation(_Terms, total=False):
    producer: str
    verifier: str
    inherited_context: bool
    target_write_owned: bool
    intent: str
    publish_to: list[str]
    output: StrPath
    reuse: list[StrPath]
    no_reuse: bool


class _Routes(_Work, total=False):
    worker_dir: StrPath
    worker_command: str
    github_actor_id: int


def evaluate(**options: Unpack[_Evaluation]) -> Receipt:
    return cast(Receipt, run("evaluate", options)[1])


def validate_receipt(
    packet: StrPath | None = None, *, allow_dirty: bool = False, **options: Unpack[_Terms]
) -> Validation:
    """Rely on `gate_cleared`, not on the call's success: a valid FAIL also returns."""
    return cast(Validation, run("validate-receipt", {**options, "allow_dirty": allow_dirty}, packet)[1])


def draft_comment(packet: StrPath | None = None, **options: Unpack[_Work]) -> str:
    """The comment for a person to review. Nothing is sent."""
    return str(run("publish", {**options, "draft": True}, packet)[1]["body"])


def approve(packet: StrPath, *, body: str, to: list[str], cwd: StrPath | None = None) -> dict[str, Any]:
    """The approval of a reviewed comment, for the destinations with these ids."""
    with TemporaryDirectory(prefix="crosscheck-") as scratch:
        return dict(run("approve", {"body": _write(scratch, "body.md", body), "to": to, "cwd": cwd}, packet)[1])


def publish(
    packet: StrPath | None = None, *, body: str, approval: dict[str, Any], **options: Unpack[_Routes]
) -> Published:
    with TemporaryDirectory(prefix="crosscheck-") as scratch:
        files = {"body": _write(scratch, "body.md", body), "approval": _write(scratch, "ok.json", json.dumps(approval))}
        status, receipt = run("publish", {**options, **files}, packet)
    return Published(status == 0, receipt)


def _write(folder: str, name: str, text: str) -> Path:
    file = Path(folder, name)
    file.write_bytes(text.encode())
    return file
