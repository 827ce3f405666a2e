"""Running the command."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]


class CrosscheckError(Exception):
    """There is no result. `code` is that of the command's error envelope, or `BLOCKED` for a refusal of the gate."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def run(
    command: str, flags: Mapping[str, object], operand: StrPath | None = None, env: Mapping[str, str] | None = None
) -> tuple[int, Any]:
    """The exit status and the JSON document. `cwd` among the flags is where the command runs."""
    given = dict(flags)
    cwd = str(given.pop("cwd", None) or ".")
    named = os.environ.get("CROSSCHECK_BIN")
    words = [os.path.abspath(named) if named else _carried(), command, "--json", *_words(given)]
    words += [] if operand is None else ["--", os.fspath(operand)]
    try:
        ended = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except OSError as error:
        remedy = "Check that path, or name the program in CROSSCHECK_BIN."
        raise CrosscheckError("BINARY_NOT_STARTED", f"Cannot start crosscheck: {error}. {remedy}") from error
    if ended.returncode in (0, 1, 2) and ended.stdout:
        return ended.returncode, json.loads(ended.stdout)
    said = ended.stderr.decode(errors="replace").strip()
    if ended.returncode == 3:
        envelope = json.loads(said.rpartition("\n")[2])
        raise CrosscheckError(envelope["code"], envelope["message"])
    raise CrosscheckError("BLOCKED" if ended.returncode == 2 else "INTERNAL_ERROR", said or "crosscheck was stopped.")


def _words(flags: Mapping[str, object]) -> Iterator[str]:
    """A value is joined to its flag, so that one which starts with `-` stays a value."""
    for name, values in flags.items():
        flag = "--" + name.replace("_", "-")
        for value in values if isinstance(values, list | tuple) else [values]:
            if value is not None and value is not False:
                yield flag if value is True else f"{flag}={value}"


@cache
def _carried() -> str:
    """The wheel's own program: in `bin`, beside this package or beside the `lib` that holds it."""
    places = (folder / "bin/crosscheck" for folder in Path(__file__).parents[1:5])
    return next((str(place) for place in places if place.is_file()), "crosscheck")
