import asyncio
import sqlite3
from contextlib import closing
from typing import TypedDict

import pytest
from calls import TOOL, codes, saved
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

THREAD = {"configurable": {"thread_id": 7}}


@tool(TOOL)
def upsert(recordId: str, fields: dict) -> str:
    """Saves a contact, unless its id is `lost`."""
    with closing(sqlite3.connect("demo.db")) as database, database:
        if recordId != "lost":
            database.execute("REPLACE INTO contacts VALUES (?, '', ?)", (recordId, fields["status"]))
    return "saved"


def agent():
    def model(state):
        call = {"id": "always-the-same", "name": TOOL, "args": saved(state["messages"][-1].content)}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    graph = StateGraph(MessagesState).add_node("model", model).add_node("tools", ToolNode([upsert]))
    return graph.add_edge(START, "model").add_edge("model", "tools")


def nested():
    return StateGraph(MessagesState).add_node("child", agent().compile()).add_edge(START, "child")


@pytest.mark.parametrize("shape", [agent, nested])
@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("is_async", [False, True])
def test_each_call_of_this_session_is_checked_once(client, shape, durability, is_async):
    graph = shape().compile(checkpointer=InMemorySaver())

    def ask(record):
        arguments = ({"messages": [("user", record)]}, THREAD)
        if is_async:
            return asyncio.run(graph.ainvoke(*arguments, durability=durability))
        return graph.invoke(*arguments, durability=durability)

    ask("before")
    with client.verify(framework="langgraph", workflow_id="w", compiled=graph) as session:
        ask("c5")
        session.assert_safe_for_irreversible_action()
        ask("lost")
    verdicts = [checkpoint["verdict"] for checkpoint in session.last_certificate["checkpointVerdicts"]]
    assert (verdicts, len(session.last_certificate["steps"])) == (["verified", "inconsistent"], 2)
    assert not {"put", "aput"} & set(vars(graph.checkpointer))


def test_a_graph_without_messages_says_what_it_called(client):
    class State(TypedDict):
        record: str

    def capture(config, checkpoint):
        return (TOOL, saved("c2")) if checkpoint["channel_values"].get("record") == "c2" else None

    graph = StateGraph(State).add_node("save", lambda state: {"record": "c2"}).add_edge(START, "save")
    graph = graph.compile(checkpointer=InMemorySaver())
    for given, expected in [(capture, "ROW_ABSENT"), (None, "NO_STEPS_FOR_WORKFLOW")]:
        with client.verify(framework="langgraph", workflow_id="w", compiled=graph, langgraph_capture=given) as session:
            asyncio.run(graph.ainvoke({"record": ""}, {"configurable": {"thread_id": expected}}))
        assert codes(session.last_certificate) == [expected]


def test_history_in_the_input_is_not_this_runs_work(client):
    graph = agent().compile(checkpointer=InMemorySaver())
    history = agent().compile().invoke({"messages": [("user", "lost")]})["messages"]
    with client.verify(framework="langgraph", workflow_id="w", compiled=graph) as session:
        graph.invoke({"messages": [*history, ("user", "c5")]}, THREAD)
    assert (len(session.last_certificate["steps"]), codes(session.last_certificate)) == (1, [])


def test_a_call_whose_tool_raised_claims_nothing(client):
    def model(state):
        calls = [{"id": "a", "name": TOOL, "args": {"recordId": "c9", "fields": {}}}]
        return {"messages": [AIMessage("", tool_calls=[*calls, {"id": "b", "name": TOOL, "args": saved("c5")}])]}

    graph = StateGraph(MessagesState).add_node("model", model)
    graph = graph.add_node("tools", ToolNode([upsert], handle_tool_errors=True))
    graph = graph.add_edge(START, "model").add_edge("model", "tools").compile(checkpointer=InMemorySaver())
    with client.verify(framework="langgraph", workflow_id="w", compiled=graph, snapshot=True) as session:
        graph.invoke({"messages": []}, THREAD)
    assert (len(session.last_certificate["steps"]), codes(session.last_certificate)) == (1, [])
