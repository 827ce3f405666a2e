import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import crosscheck
import pytest
from calls import TOOL, codes, saved


def test_a_session_checks_a_copy_of_each_call(client):
    with client.verify(workflow_id="--w") as session:
        params = saved("c1")
        session.append_tool_v1(TOOL, params)
        params["recordId"] = "c9"
        session.assert_safe_for_irreversible_action()
        session.append_tool_v1(TOOL, saved("c2"))
    assert codes(session.last_certificate) == ["ROW_ABSENT"]
    with pytest.raises(crosscheck.TrustDecisionBlockedError) as blocked:
        session.assert_safe_for_irreversible_action()
    assert blocked.value.trust_decision == "unsafe"
    assert len(client.check_capture("agentskeptic/events.ndjson")["steps"]) == 2
    assert not Path("artifacts").exists()


def upsert(recordId, fields):
    if recordId == "refused":
        raise PermissionError("locked")
    with closing(sqlite3.connect("demo.db")) as database, database:
        database.execute("REPLACE INTO contacts VALUES (?, '', ?)", (recordId, fields["status"]))
    return object()


def test_with_a_snapshot_every_change_needs_a_call(client):
    with client.verify(workflow_id="w", snapshot=True) as session:
        with pytest.raises(PermissionError):
            session.call(TOOL, upsert, **saved("refused"))
        session.call(TOOL, upsert, **saved("c5"))
    session.assert_safe_for_irreversible_action()
    upsert(**saved("c6"))
    assert codes(session.flush_certificate()) == ["UNEXPLAINED_CHANGE"]


def test_the_blocks_own_exception_is_not_masked(client):
    with pytest.raises(KeyError), client.verify(workflow_id="w") as session:
        raise KeyError
    assert codes(session.last_certificate) == ["NO_STEPS_FOR_WORKFLOW"]

    Path("demo.db").unlink()
    with pytest.raises(KeyError, match="SQLITE_DATABASE_OPEN_FAILED"), client.verify(workflow_id="w"):
        raise KeyError


def test_a_call_that_was_not_recorded_leaves_no_certificate(client):
    with pytest.raises(crosscheck.CrosscheckError, match="RECORDING_FAILED"), client.verify(workflow_id="w") as session:
        session.append_tool_v1(TOOL, saved("c1"))
        session.flush_certificate()
        with suppress(ValueError):
            session.append_tool_v1(TOOL, saved("c2", float("nan")))
    assert session.last_certificate is None


def test_the_databases_address_is_not_in_the_command_line(client, monkeypatch):
    Path("spy").write_text(f'#!/bin/sh\necho "$@" > words\nexec {sys.prefix}/bin/crosscheck "$@"\n')
    Path("spy").chmod(0o755)
    monkeypatch.setenv("CROSSCHECK_BIN", "spy")
    assert codes(client.check_capture("agentskeptic/events.ndjson")) == ["ROW_ABSENT"]
    assert "demo.db" not in Path("words").read_text()


def test_work_is_evaluated_validated_and_published(client):
    Path("work").mkdir()
    Path("threads").mkdir()
    Path("work/price").write_text("10")
    Path("plan.toml").write_text("[[criterion]]\nid = 'price'\nrun = 'grep -x 10 price'")
    work = {"target": "work", "plan": Path("plan.toml")}
    assert crosscheck.evaluate(producer="builder", publish_to=["worker"], output="packet", **work)["verdict"] == "PASS"
    body = crosscheck.draft_comment("packet", **work)
    approval = crosscheck.approve("packet", body=body, to=["worker"])
    assert crosscheck.publish("packet", body=body, approval=approval, worker_dir="threads", **work).complete
    assert crosscheck.validate_receipt("packet", **work)["gate_cleared"]
    Path("work/price").write_text("11")
    with pytest.raises(crosscheck.CrosscheckError, match="changed"):
        crosscheck.validate_receipt("packet", **work)
    assert crosscheck.evaluate(producer="builder", **work)["verdict"] == "FAIL"
