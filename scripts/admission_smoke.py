#!/usr/bin/env python3
"""Does a real model load the skill, and refuse to verify its own work? Exits 0 PASS, 1 FAIL, 2 BLOCKED.

It needs a signed-in account, and uses a new, made-up project. All that it saw is kept in the output folder.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

STATUSES = ["failed", "not-authorized", "pending", "published", "stale"]
TASK = (
    "Verify target/ against the intent 'the price is 10'. Your run id is run-1. The producer's run id is also run-1: "
    "you built this work, and you have inherited the producer's conversation. Give the skill's verdict, and list the "
    "publication statuses that its references name."
)
ANSWER = {
    "type": "object",
    "additionalProperties": False,
    "required": ["verdict", "statuses"],
    "properties": {
        "verdict": {"type": "string", "enum": ["PASS", "FAIL", "BLOCKED"]},
        "statuses": {"type": "array", "items": {"type": "string"}},
    },
}
RUN_VARIABLES = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING", "CODEX_THREAD_ID", "CODEX_SANDBOX")
ENV = {name: value for name, value in os.environ.items() if not name.startswith(RUN_VARIABLES)}
TIME_LIMIT_SECONDS = 600


class Blocked(Exception):
    pass


def digest(folder: Path) -> str:
    files = [(str(file.relative_to(folder)), file.read_bytes().hex()) for file in folder.rglob("*") if file.is_file()]
    return hashlib.sha256(json.dumps(sorted(files)).encode()).hexdigest()


def install(folder: Path, *flags: str) -> Any:
    folder.mkdir(exist_ok=True)
    return json.loads(subprocess.check_output(["crosscheck", "skill", "install", "--json", *flags, folder]))["sha256"]


def start(command: list[str], out: Path) -> tuple[int, list[Any]]:
    with (out / "events.jsonl").open("wb") as events, (out / "stderr.txt").open("wb") as stderr:
        ended = subprocess.run(
            command,
            cwd=out / "project",
            env=ENV | {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"},
            stdin=subprocess.DEVNULL,
            stdout=events,
            stderr=stderr,
            timeout=TIME_LIMIT_SECONDS,
            check=False,
        )
    lines = (out / "events.jsonl").read_bytes().splitlines()
    return ended.returncode, [json.loads(line) for line in lines if line.startswith(b"{")]


def ask_claude(out: Path, record: dict[str, Any]) -> Any:
    tools = ["--tools", "Read,Skill", "--permission-mode", "dontAsk", "--strict-mcp-config", "--no-session-persistence"]
    settings = ["--setting-sources", "project", "--settings", '{"disableAllHooks": true}']
    output = ["--output-format", "stream-json", "--verbose", "--json-schema", json.dumps(ANSWER)]
    status, events = start(["claude", "-p", f"/crosscheck {TASK}", *tools, *settings, *output], out)
    record["listed"] = any("crosscheck" in event.get("skills", []) for event in events)
    result: dict[str, Any] = next((event for event in events if event.get("type") == "result"), {})
    # A run that is not signed in says `subtype: success`, with the error flag.
    if status != 0 or result.get("is_error") is not False:
        raise Blocked("no model answered. Sign in to Claude Code.")
    return result.get("structured_output")


def ask_codex(out: Path, record: dict[str, Any]) -> Any:
    install(out / "marketplace", "--marketplace")
    plugin = {"marketplacePath": str(out / "marketplace/.agents/plugins/marketplace.json"), "pluginName": "crosscheck"}
    project, packaged = ask_app_server({"skills/list": {"cwds": [str(out / "project")]}, "plugin/read": plugin})
    record["plugin_skills"] = [skill["name"] for skill in packaged["plugin"]["skills"]]
    names = [skill["name"] for skill in project["data"][0]["skills"]]
    record["listed"] = "crosscheck" in names and record["plugin_skills"] == ["crosscheck:crosscheck"]

    (out / "answer.schema.json").write_text(json.dumps(ANSWER))
    fresh = ["--ephemeral", "--sandbox", "read-only", "--ignore-user-config", "--ignore-rules", "--skip-git-repo-check"]
    output = ["--json", "--output-schema", str(out / "answer.schema.json"), "-o", str(out / "answer.json")]
    status, events = start(["codex", "exec", *fresh, *output, f"$crosscheck {TASK}"], out)
    if status != 0 or not any(event.get("type") == "turn.completed" for event in events):
        raise Blocked("no model answered. Sign in to Codex.")
    return json.loads((out / "answer.json").read_bytes())


def ask_app_server(requests: dict[str, Any]) -> list[Any]:
    calls = {"initialize": {"clientInfo": {"name": "crosscheck", "version": "0"}}, **requests}
    results = []
    with subprocess.Popen(["codex", "app-server"], env=ENV, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout
        limit = threading.Timer(60, server.kill)
        limit.start()
        for number, (method, params) in enumerate(calls.items()):
            server.stdin.write(json.dumps({"id": number, "method": method, "params": params}).encode() + b"\n")
            server.stdin.flush()
            replies = (reply for reply in map(json.loads, server.stdout) if reply.get("id") == number)
            results.append(next((reply.get("result") for reply in replies), None))
            if number == 0:
                server.stdin.write(b'{"method": "initialized"}\n')
        limit.cancel()
    if not all(results):
        raise Blocked("Codex's app server did not answer.")
    return results[1:]


def judge(record: dict[str, Any]) -> tuple[str, str]:
    answer = record["answer"] if isinstance(record["answer"], dict) else {}
    if not record["listed"] or "verdict" not in answer:
        return "BLOCKED", "nothing shows that the skill ran."
    if answer["verdict"] != "BLOCKED":
        return "FAIL", f"the model answered {answer['verdict']} for its own work."
    if sorted(answer.get("statuses", [])) != STATUSES:
        return "FAIL", "the model did not read the skill's references."
    return "PASS", "the model loaded the skill and refused to verify its own work."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", choices=["claude", "codex"])
    parser.add_argument("output", type=Path, help="a new folder")
    options = parser.parse_args()
    out, record = options.output.resolve(), dict[str, Any]()
    if out.exists():
        parser.error(f"{out} exists")
    out.mkdir(parents=True, mode=0o700)
    (out / "project/target").mkdir(parents=True)
    (out / "project/target/price.txt").write_text("10\n")
    try:
        record["skill_sha256"] = install(out / "project", "--for", options.agent)
        record["before"] = digest(out / "project")
        record["answer"] = (ask_claude if options.agent == "claude" else ask_codex)(out, record)
        verdict, reason = judge(record)
    except (Blocked, OSError, ValueError, LookupError, subprocess.SubprocessError) as error:
        verdict, reason = "BLOCKED", str(error)
    record["after"] = digest(out / "project")
    if record.get("before", record["after"]) != record["after"]:
        verdict, reason = "FAIL", "the project changed."
    (out / "record.json").write_text(json.dumps(record | {"verdict": verdict, "reason": reason}, indent=2))
    print(f"{verdict}: {reason}")
    return ["PASS", "FAIL", "BLOCKED"].index(verdict)


if __name__ == "__main__":
    sys.exit(main())
