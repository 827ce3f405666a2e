"""Runs the steps of action.yml as a self-hosted runner would: run_steps.py NAME=VALUE...

It prints the action's outputs, the log and each artifact as JSON, and exits as the failing step did.
The folder SERVER_STORE stands for the server's caches and artifacts. With NO_UPLOADS, an upload fails.
"""

import json
import os
import re
import shutil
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
    "github.action_repository": os.environ.get("ACTION_REPOSITORY", ""),
    "github.action_ref": os.environ.get("ACTION_REF", ""),
    "github.run_id": os.environ.get("GITHUB_RUN_ID", "1"),
    "runner.os": "Linux",
    "runner.environment": "self-hosted",
}
STORE = Path(os.environ.get("SERVER_STORE", os.environ["RUNNER_TEMP"]))


def flatten(name, value):
    if not isinstance(value, dict):
        return {name: str(value)}
    return {path: leaf for key, inner in value.items() for path, leaf in flatten(f"{name}.{key}", inner).items()}


def use(action_name, given):
    """Does what one of GitHub's own actions does, and says whether it succeeded."""
    if "upload-artifact" in action_name:
        if "NO_UPLOADS" in os.environ:
            return False
        artifacts[given["name"]] = given["path"]
        if Path(given["path"]).is_dir():
            shutil.copytree(given["path"], STORE / context["github.run_id"] / given["name"], dirs_exist_ok=True)
    elif "download-artifact" in action_name and "pattern" in given:
        for artifact in (STORE / given.get("run-id", context["github.run_id"])).glob(given["pattern"]):
            shutil.copytree(artifact, Path(given["path"]) / artifact.name)
    elif "download-artifact" in action_name:
        shutil.copytree(STORE / given["run-id"] / given["name"], given["path"])
    elif "cache/save" in action_name:
        paths = [path for path in given["path"].splitlines() if Path(path).exists()]
        subprocess.run(["tar", "--posix", "-cPf", STORE / f"{given['key']}.tar", *paths], check=True)
    else:
        for archive in sorted(STORE.glob(f"{given.get('restore-keys', given['key'])}*.tar"))[-1:]:
            subprocess.run(["tar", "-xPf", archive], check=True)
    return True


def fill(text):
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context.get(found[1], ""), str(text))


def holds(condition):
    name, operator, value = condition.split(" ")
    return (context.get(name, "") == value.strip("'")) == (operator == "==")


if "GITHUB_EVENT_PATH" in os.environ:
    context |= flatten("github.event", json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text()))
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
        succeeded = use(step["uses"], {name: fill(value) for name, value in step["with"].items()})
        status = status or int(not succeeded and not step.get("continue-on-error"))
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
    status = 0 if step.get("continue-on-error") else ended.returncode
    log = log + ended.stdout + ended.stderr

outputs = {name: fill(spec["value"]) for name, spec in action["outputs"].items()}
print(json.dumps({"outputs": outputs, "log": log, "artifacts": artifacts}))
sys.exit(status)
