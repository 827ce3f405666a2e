"""Recording CrewAI's tool calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ._session import Session

# CrewAI catches a tool's exception, and gives the hook a text that starts like this.
_FAILURES = ("Error executing tool", "I encountered an error while trying to use the tool")


@contextmanager
def recording(session: Session, crew: object, resolve: Callable[[Any], str] | None) -> Iterator[None]:
    # After the call, the input has the edits of other hooks. A string returned here would replace the result.
    def record(context: Any) -> None:
        with session._keeping_failures():
            of_another_crew = crew is not None and context.crew is not None and context.crew is not crew
            was_blocked = str(context.tool_result).startswith("Tool execution blocked by hook")
            if not of_another_crew and not was_blocked:
                tool_id = resolve(context) if resolve else context.tool_name
                failed = str(context.tool_result).startswith(_FAILURES)
                session.append_tool_v1(tool_id, context.tool_input, result=context.tool_result, failed=failed)

    hooks = import_module("crewai.hooks")
    hooks.register_after_tool_call_hook(record)
    try:
        yield
    finally:
        hooks.unregister_after_tool_call_hook(record)
