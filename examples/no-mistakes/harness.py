#!/usr/bin/env python3
"""Takes a passed run of No Mistakes through a fresh verifier to its owner. Exits 0 PASS, 1 FAIL, 2 BLOCKED."""

import argparse
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

import jsonschema

HERE = Path(__file__).parent
# A harness that is started inside another would otherwise take that one's id for its own.
RUN_VARIABLES = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING", "CODEX_THREAD_ID", "CODEX_SANDBOX")
TIME_LIMIT_SECONDS = 3600


class Blocked(Exception):
    pass


def crosscheck(*words: object, cwd: Path) -> str:
    """What it printed. A verdict of any kind is on stdout, and a refusal is not."""
    ended = subprocess.run(["crosscheck", *map(str, words)], cwd=cwd, capture_output=True, text=True, check=False)
    if not ended.stdout:
        raise Blocked(ended.stderr.strip().removeprefix("BLOCKED: "))
    return ended.stdout


def read_routing(file: Path) -> dict[str, Any]:
    schema = json.loads((HERE / "routing.schema.json").read_bytes())
    try:
        given = json.loads(file.read_bytes())
        jsonschema.validate(given, schema)
    except jsonschema.ValidationError as error:
        sys.exit(stop(f"{file}: {error.json_path}: {error.message}. Correct the routing."))
    except (OSError, ValueError) as error:
        sys.exit(stop(f"{file}: {error}. Correct the routing."))
    return {key: rule["default"] for key, rule in schema["properties"].items() if "default" in rule} | dict(given)


def verifier_command(options: argparse.Namespace, routing: dict[str, Any], task: str) -> list[str]:
    """The verifier starts in the harness's folder, so that the target's hooks and skills cannot configure it."""
    is_hard = set(options.mark) & set(routing["high_reasoning_when"])
    effort = "high" if is_hard else routing["default_reasoning"]
    model = ["--model", routing["verifier_model"]] if "verifier_model" in routing else []
    if options.agent == "codex":
        crosscheck("skill", "install", "--for", "codex", cwd=options.folder)
        fresh = ["--ephemeral", "--ignore-user-config", "--ignore-rules", "--skip-git-repo-check"]
        settings = ["-c", "project_doc_max_bytes=0", "-c", f"model_reasoning_effort={effort}", *model]
        return ["codex", "exec", *fresh, "--sandbox", "workspace-write", *settings, "--json", f"$crosscheck {task}"]
    crosscheck("skill", "install", "--marketplace", cwd=options.folder)
    fresh = ["--restricted", "--strict-mcp-config", "--no-session-persistence", "--session-id", str(uuid.uuid4())]
    tools = ["--tools", "Read,Grep,Glob,Skill,Bash", "--allowedTools", "Bash(crosscheck *)"]
    places = ["--plugin-dir", "plugins/crosscheck", "--add-dir", str(options.target)]
    settings = [
        "--permission-mode",
        "dontAsk",
        "--effort",
        effort,
        *model,
        "--output-format",
        "stream-json",
        "--verbose",
    ]
    return ["claude", "-p", f"/crosscheck:crosscheck {task}", *fresh, *tools, *places, *settings]


def run_verifier(command: list[str], folder: Path) -> str:
    """The id of the execution, if it ended well. What it says of the work counts for nothing."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(RUN_VARIABLES)}
    log = folder / "verifier.jsonl"
    try:
        with log.open("wb") as out:
            subprocess.run(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                timeout=TIME_LIMIT_SECONDS,
                check=True,
            )
        events = [json.loads(line) for line in log.read_bytes().splitlines() if line.startswith(b"{")]
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise Blocked(
            f"the verifier did not finish ({type(error).__name__}). Read {log}, and check its login."
        ) from error
    ids = [event.get("session_id") or event.get("thread_id") for event in events]
    if not any(ids) or any(event.get("is_error") or event.get("type") == "turn.failed" for event in events):
        raise Blocked(f"the verifier reported an error. Read {log}.")
    return str(next(filter(None, ids)))


def publish(options: argparse.Namespace, packet: Path, destinations: list[str]) -> str:
    """By passing --publish-to, the owner approves the draft as Crosscheck words it."""
    body, approval = options.folder / "comment.md", options.folder / "approval.json"
    body.write_text(crosscheck("publish", packet, "--draft", cwd=options.target))
    approval.write_text(crosscheck("approve", packet, "--body", body, "--to", *destinations, cwd=options.target))
    threads = ["--worker-dir", options.threads] if options.threads else []
    return crosscheck("publish", packet, "--body", body, "--approval", approval, *threads, cwd=options.target)


def verify(options: argparse.Namespace, routing: dict[str, Any]) -> str:
    places = options.publish_to if "authorized-result-comments" in routing["allowed_writes"] else []
    flags = [f"--no-mistakes={options.output}", f"--intent={options.intent}", *(f"--publish-to={to}" for to in places)]
    terms = json.loads(crosscheck("handoff", "--json", *flags, cwd=options.target))
    terms["criterion"] = [{"id": f"asked-{at}", "description": text} for at, text in enumerate(options.criterion, 1)]
    options.folder.mkdir(parents=True, mode=0o700)
    handoff, packet = options.folder / "handoff.json", options.folder / "packet"
    handoff.write_text(json.dumps(terms))
    # The verifier's sandbox could not make the key itself.
    crosscheck("key", cwd=options.folder)

    task = {"handoff": str(handoff), "target": str(options.target), "packet": str(packet)}
    brief = f"{json.dumps(task)} You may read the target. Do not publish: the controller does."
    verifier = run_verifier(verifier_command(options, routing, brief), options.folder)

    # The verifier could write that file, so the packet is held to the harness's own terms.
    handoff.write_text(json.dumps(terms | {"verifier": verifier}))
    validate = ("validate-receipt", packet, "--handoff", handoff)
    print(crosscheck(*validate, cwd=options.target))
    if destinations := [place["id"] for place in terms.get("destination", [])]:
        print(publish(options, packet, destinations))
    return str(json.loads(crosscheck(*validate, "--json", cwd=options.target))["verdict"])


def stop(reason: object) -> int:
    print(f"BLOCKED: {reason}", file=sys.stderr)
    return 2


def main() -> int:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=path, help="what `no-mistakes axi run` printed")
    parser.add_argument("--intent", required=True, help="what the person asked for, in full")
    parser.add_argument("--folder", required=True, type=path, help="a new folder outside the target")
    parser.add_argument("--target", default=".", type=path)
    parser.add_argument("--routing", default=HERE / "routing.json", type=path)
    parser.add_argument("--agent", default="claude", choices=["claude", "codex"])
    parser.add_argument("--criterion", action="append", default=[], help="what the verifier must judge, in words")
    parser.add_argument("--mark", action="append", default=[], help="such as high-risk; see high_reasoning_when")
    parser.add_argument("--publish-to", action="append", default=[], help="a pull request, an issue or `worker`")
    parser.add_argument("--threads", type=path, help="the folder of workers' threads")
    options = parser.parse_args()
    if options.folder.is_relative_to(options.target):
        parser.error("--folder must lie outside the target")
    routing = read_routing(options.routing)
    try:
        verdict = verify(options, routing)
    except (Blocked, OSError) as reason:
        stop(reason)
        verdict = "BLOCKED"
    print(f"Route for {verdict}: {routing['on_' + verdict.lower()]}")
    return ["PASS", "FAIL", "BLOCKED"].index(verdict)


if __name__ == "__main__":
    sys.exit(main())
