"""Runs the steps of action.yml as a self-hosted runner would: run_steps.py NAME=VALUE...

It prints the action's outputs, the log and each artifact as JSON, and exits as the failing step did.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
action = yaml.safe_load((ROOT / "action.yml").read_text())
context = {
    "github.action_path": str(ROOT),
    "github.token": os.environ.pop("GITHUB_TOKEN", ""),
    "runner.temp": os.environ["RUNNER_TEMP"],
    "runner.os": "Linux",
    "runner.environment": "self-hosted",
}


def fill(text):
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context.get(found[1], ""), str(text))


def holds(condition):
    name, operator, value = condition.split(" ")
    return (context.get(name, "") == value.strip("'")) == (operator == "==")


context |= {f"inputs.{name}": fill(spec.get("default", "")) for name, spec in action["inputs"].items()}
for name, value in (argument.split("=", 1) for argument in sys.argv[1:]):
    assert name in action["inputs"], name
    context[f"inputs.{name}"] = value

status, log, artifacts = 0, "", {}
for step in action["runs"]["steps"]:
    conditions = step["if"].split(" && ") if "if" in step else []
    if (status and "always()" not in conditions) or not all(holds(one) for one in conditions if one != "always()"):
        continue
    if "uses" in step:
        if "upload-artifact" in step["uses"]:
            artifacts[fill(step["with"]["name"])] = fill(step["with"]["path"])
        continue
    assert "${{" not in step["run"], "an input must reach the shell through env"
    with tempfile.NamedTemporaryFile("r") as outputs:
        env = os.environ | {name: fill(value) for name, value in step.get("env", {}).items()}
        ended = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=fill(step.get("working-directory", ".")),
            env=env | {"GITHUB_OUTPUT": outputs.name},
            capture_output=True,
            text=True,
            check=False,
        )
        for name, value in (line.rstrip("\n").split("=", 1) for line in outputs):
            assert step["id"] != "run" or name in action["outputs"], name
            context[f"steps.{step['id']}.outputs.{name}"] = value
    status, log = ended.returncode, log + ended.stdout + ended.stderr

outputs = {name: fill(spec["value"]) for name, spec in action["outputs"].items()}
print(json.dumps({"outputs": outputs, "log": log, "artifacts": artifacts}))
sys.exit(status)
