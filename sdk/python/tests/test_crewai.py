import pytest
from calls import TOOL, codes, saved
from crewai.hooks import ToolCallHookContext, get_after_tool_call_hooks
from crosscheck import CrosscheckError


def call(record, crew=None, result="saved"):
    context = ToolCallHookContext("crm_upsert_contact", saved(record), None, crew=crew, tool_result=result)
    assert [hook(context) for hook in get_after_tool_call_hooks()] == [None]


def test_only_this_crews_real_calls_are_checked(client):
    ours = object()
    with client.verify(framework="crewai", workflow_id="w", crew=ours, tool_id_resolver=lambda _: TOOL) as session:
        call("c1", ours)
        call("c2", object())
        call("c3", ours, "Tool execution blocked by hook. Tool: crm_upsert_contact")
        call("c5", ours, "Error executing tool: locked")
        call("c4", ours)
    assert (len(session.last_certificate["steps"]), codes(session.last_certificate)) == (2, ["ROW_ABSENT"])
    assert get_after_tool_call_hooks() == []


def test_a_failure_inside_the_hook_is_raised_at_the_end(client):
    verifying = client.verify(framework="crewai", workflow_id="w", tool_id_resolver=lambda context: 1 / 0)
    with pytest.raises(CrosscheckError, match="ZeroDivisionError"), verifying:
        call("c1")
