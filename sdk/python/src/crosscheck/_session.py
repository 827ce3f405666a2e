"""The calls of one workflow."""

import inspect
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from typing import Any, TypeVar
from uuid import UUID, uuid4

from ._binary import CrosscheckError
from ._certificate import Certificate, TrustDecisionBlockedError

_Result = TypeVar("_Result")


class Session:
    """Made by `Crosscheck.verify`. Calls may be recorded from any thread."""

    def __init__(self, workflow_id: str, check: Callable[[str], Certificate]) -> None:
        self.workflow_id = workflow_id
        self.last_certificate: Certificate | None = None
        self._check = check
        self._lines: list[str] = []
        self._lock = threading.Lock()
        self._failure: Exception | None = None

    def append_tool_v1(
        self, tool_id: str, params: Mapping[str, Any], *, result: object = None, failed: bool = False
    ) -> None:
        """Records a call. One that `failed` claims nothing, and a registry may take values from its `result`."""
        self._append(tool_id, params, {"schemaVersion": 1} | _outcome(result, failed))

    def append_tool_v3_langgraph(
        self,
        tool_id: str,
        params: Mapping[str, Any],
        *,
        thread_id: str,
        checkpoint_ns: str,
        checkpoint_id: str,
        result: object = None,
        failed: bool = False,
    ) -> None:
        position = {"threadId": thread_id, "checkpointNs": checkpoint_ns, "checkpointId": checkpoint_id}
        heading = {"schemaVersion": 3, "runEventId": str(uuid4()), "langgraphCheckpoint": position}
        self._append(tool_id, params, heading | _outcome(result, failed))

    def call(self, tool_id: str, tool: Callable[..., _Result], /, **params: Any) -> _Result:
        """Calls a tool with these parameters and records its result. An exception is recorded as a failure."""
        # The tool may change its parameters, so they are copied first.
        given = json.loads(_dumps(params))
        try:
            result = tool(**params)
        except Exception as error:
            self.append_tool_v1(tool_id, given, result=str(error), failed=True)
            raise
        if inspect.isawaitable(result):
            raise TypeError("call() takes a plain function: await the tool, then use append_tool_v1")
        self.append_tool_v1(tool_id, given, result=result)
        return result

    def flush_certificate(self) -> Certificate:
        """Checks the calls so far. If one could not be recorded, there is no certificate."""
        self.last_certificate = None
        if self._failure:
            raise CrosscheckError("RECORDING_FAILED", f"A call was not recorded: {self._failure!r}") from self._failure
        self.last_certificate = self._check("".join(self._lines))
        return self.last_certificate

    def assert_safe_for_irreversible_action(self) -> None:
        """Raises `TrustDecisionBlockedError` unless the stores bear out every call so far."""
        certificate = self.flush_certificate()
        if certificate["highStakesReliance"] != "permitted":
            raise TrustDecisionBlockedError(certificate)

    @contextmanager
    def _keeping_failures(self) -> Iterator[None]:
        """For a framework's callback, whose exception would be swallowed or would stop the agent."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - `flush_certificate` raises it.
            self._failure = self._failure or error

    def _append(self, tool_id: str, params: Mapping[str, Any], more: dict[str, Any]) -> None:
        event = {"workflowId": self.workflow_id, "type": "tool_observed", "toolId": tool_id, "params": params}
        try:
            with self._lock:
                line = _dumps(event | more | {"seq": len(self._lines)})
                self._lines.append(line + "\n")
        except (TypeError, ValueError) as error:
            # Even if the caller catches this, the call was made.
            self._failure = self._failure or error
            raise


def _dumps(value: object) -> str:
    return json.dumps(value, allow_nan=False, default=_as_json)


def _outcome(result: object, failed: bool) -> dict[str, Any]:
    """A tool may return anything, so a result that JSON cannot hold is recorded as its text."""
    try:
        _dumps(result)
    except (TypeError, ValueError):
        result = str(result)
    return ({} if result is None else {"result": result}) | ({"failed": True} if failed else {})


def _as_json(value: object) -> object:
    match value:
        case Decimal() | UUID():
            return str(value)
        case date() | time():
            return value.isoformat()
        case Mapping():
            return dict(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")
