"""Recording a LangGraph graph's tool calls, each at the first checkpoint that holds its answer."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ._session import Session

Call = tuple[str, Mapping[str, Any]]
Capture = Callable[[Any, Any], Call | None]
Resolver = Callable[[Any], str]


@contextmanager
def recording(session: Session, compiled: Any, resolve: Resolver | None, capture: Capture | None) -> Iterator[None]:
    saver: Any = getattr(compiled, "checkpointer", None)
    if not hasattr(saver, "put"):
        raise ValueError("framework='langgraph' needs compiled=, a graph that was compiled with a checkpointer")
    recorder = _Recorder(session, resolve, capture)
    put, aput = saver.put, saver.aput
    replaced = {name: vars(saver).get(name) for name in ("put", "aput")}

    def recording_put(config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        with session._keeping_failures():
            recorder.record(config, checkpoint, [saver.get(place) for place in recorder.unvisited(config)])
        return put(config, checkpoint, metadata, new_versions)

    async def recording_aput(config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        with session._keeping_failures():
            recorder.record(config, checkpoint, [await saver.aget(place) for place in recorder.unvisited(config)])
        return await aput(config, checkpoint, metadata, new_versions)

    saver.put, saver.aput = recording_put, recording_aput
    try:
        yield
    finally:
        for name, earlier in replaced.items():
            if earlier is None:
                delattr(saver, name)
            else:
                setattr(saver, name, earlier)


class _Recorder:
    def __init__(self, session: Session, resolve: Resolver | None, capture: Capture | None) -> None:
        self._session = session
        self._resolve = resolve
        self._capture = capture
        self._lock = threading.Lock()
        self._visited: set[tuple[str, str]] = set()
        self._done: set[object] = set()
        self._asked: dict[tuple[str, str], Any] = {}
        self._given: Counter[tuple[str, str]] = Counter()

    def unvisited(self, config: Any) -> list[Any]:
        """Where to find what the thread held before the session. A subgraph also inherits the root's messages."""
        thread, namespace = _position(config)
        places = {(thread, ""), (thread, namespace)} - self._visited
        self._visited |= places
        own = config["configurable"]["thread_id"]
        return [{"configurable": {"thread_id": own, "checkpoint_ns": name}} for _, name in places]

    def record(self, config: Any, checkpoint: Any, earlier: list[Any]) -> None:
        thread, namespace = _position(config)
        with self._lock:
            for old in filter(None, earlier):
                self._new_answers(thread, old)
            # One saver's `aput` may call its own `put`.
            if (thread, namespace, checkpoint["id"]) in self._done:
                return
            self._done.add((thread, namespace, checkpoint["id"]))
            # Answers that come in with the input are history, and no calls of this run.
            given = _field(checkpoint["channel_values"].get("__start__"), "messages") if not namespace else None
            if isinstance(given, list):
                new = (message for message in given if not self._has_seen(thread, message))
                self._given.update((thread, _field(message, "tool_call_id")) for message in new)
            answered: list[tuple[Call, Any]]
            if self._capture:
                answered = [(call, None) for call in [self._capture(config, checkpoint)] if call]
            else:
                answered = [(self._describe(call), answer) for call, answer in self._new_answers(thread, checkpoint)]
            for (tool_id, params), answer in answered:
                self._session.append_tool_v3_langgraph(
                    tool_id,
                    params,
                    thread_id=thread,
                    checkpoint_ns=namespace,
                    checkpoint_id=checkpoint["id"],
                    result=_field(answer, "content"),
                    failed=_field(answer, "status") == "error",
                )

    def _new_answers(self, thread: str, checkpoint: Any) -> list[tuple[Any, Any]]:
        """Each answer that was not seen before, after its call. A model may use a call id again, so that is no key."""
        calls = []
        uses: Counter[str] = Counter()
        for message in checkpoint["channel_values"].get("messages") or []:
            self._asked.update(((thread, call["id"]), call) for call in _field(message, "tool_calls") or [])
            if answered := _field(message, "tool_call_id"):
                uses[answered] += 1
                answer = (thread, answered, _field(message, "id") or uses[answered])
                if answer in self._done:
                    continue
                self._done.add(answer)
                if self._given[thread, answered]:
                    self._given[thread, answered] -= 1
                else:
                    calls.append((self._asked.get((thread, answered)), message))
        return calls

    def _has_seen(self, thread: str, message: Any) -> bool:
        return (thread, _field(message, "tool_call_id"), _field(message, "id")) in self._done

    def _describe(self, call: Any) -> Call:
        if call is None:
            raise LookupError("a tool message answers a call that no checkpoint holds")
        return self._resolve(call) if self._resolve else call["name"], call["args"]


def _position(config: Any) -> tuple[str, str]:
    return str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_ns", "")


def _field(message: Any, name: str) -> Any:
    return message.get(name) if isinstance(message, Mapping) else getattr(message, name, None)
