"""Recording CrewAI's tool calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ._session import Session


@contextmanager
def recording(session: Session, crew: object, resolve: Callable[[Any], str] | None) -> Iterator[None]:
    # After the call, the input has the edits of other hooks. A string returned here would replace the result.
    def record(context: Any) -> None:
        with session._keeping_failures():
            of_another_crew = crew is not None and context.crew is not None and context.crew is not crew
            was_blocked = str(context.tool_result).startswith("Tool execution blocked by hook")
            if not of_another_crew and not was_blocked:
                session.append_tool_v1(resolve(context) if resolve else context.tool_name, context.tool_input)

    hooks = import_module("crewai.hooks")
    hooks.register_after_tool_call_hook(record)
    try:
        yield
    finally:
        hooks.unregister_after_tool_call_hook(record)
