"""A registry and a database, and the checks that use them."""

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, cast

from . import _crewai, _langgraph
from ._binary import StrPath, run
from ._certificate import Certificate
from ._session import Session

_DATABASE_VARIABLE = "CROSSCHECK_SDK_DATABASE"


class Crosscheck:
    """Sets an agent's tool calls against the stores. `database_url` never appears in a command line."""

    def __init__(self, *, registry_path: StrPath, database_url: StrPath | None = None) -> None:
        self._registry = registry_path
        self._database = {} if database_url is None else {_DATABASE_VARIABLE: os.fspath(database_url)}
        self._folder = os.getcwd()

    def snapshot(self, output: StrPath, *, tables: Sequence[str] = (), ignore: Sequence[str] = ()) -> None:
        """Copies the database's rows to a private file, which `check_capture` takes as `before`."""
        flags = {"cwd": self._folder, "db_env": list(self._database), "output": os.path.abspath(output)}
        run("snapshot", flags | {"tables": tables, "ignore": ignore}, env=self._database)

    def check_capture(
        self, log: StrPath, *, workflow_id: str | None = None, before: StrPath | None = None
    ) -> Certificate:
        """The certificate of an agent's raw log."""
        snapshot = None if before is None else os.path.abspath(before)
        return self._check({"workflow_id": workflow_id, "capture": os.path.abspath(log), "before": snapshot})

    @contextmanager
    def verify(
        self,
        *,
        workflow_id: str,
        framework: Literal["crewai", "langgraph"] | None = None,
        crew: object = None,
        compiled: Any = None,
        tool_id_resolver: Callable[[Any], str] | None = None,
        langgraph_capture: _langgraph.Capture | None = None,
        snapshot: bool = False,
        tables: Sequence[str] = (),
        ignore: Sequence[str] = (),
    ) -> Iterator[Session]:
        """Records the calls made inside the block, and checks them at its end.

        A verdict raises nothing: read `last_certificate`, or call `assert_safe_for_irreversible_action`.
        `tool_id_resolver` is given CrewAI's hook context, or LangGraph's tool call.

        With `snapshot=True` the database is copied first, and every change to it must then have a call.
        `tables` and `ignore` say which part of it is the agent's.
        """
        flags: dict[str, Any] = {"workflow_id": workflow_id, "langgraph_checkpoint_trust": framework == "langgraph"}
        session = Session(workflow_id, lambda events: self._check(flags, events))
        if snapshot:
            # The session can check again after its block, so the snapshot lasts as long as the session does.
            folder = TemporaryDirectory(prefix="crosscheck-")
            weakref.finalize(session, folder.cleanup)
            flags["before"] = Path(folder.name, "before")
            self.snapshot(flags["before"], tables=tables, ignore=ignore)
        elif tables or ignore:
            raise ValueError("tables= and ignore= need snapshot=True")
        recording: AbstractContextManager[None]
        match framework:
            case "crewai":
                recording = _crewai.recording(session, crew, tool_id_resolver)
            case "langgraph":
                recording = _langgraph.recording(session, compiled, tool_id_resolver, langgraph_capture)
            case None:
                recording = nullcontext()
            case _:
                raise ValueError(f"framework must be 'crewai', 'langgraph' or left out, not {framework!r}")
        try:
            with recording:
                yield session
        except Exception as error:
            try:
                session.flush_certificate()
            except Exception as second:  # noqa: BLE001 - the block's own exception must not be masked.
                error.add_note(f"Crosscheck could not check the calls either: {second}")
            raise
        session.flush_certificate()

    def _check(self, flags: dict[str, Any], events: str | None = None) -> Certificate:
        with TemporaryDirectory(prefix="crosscheck-") as scratch:
            flags = flags | {"cwd": self._folder, "registry": self._registry, "db_env": list(self._database)}
            if events is not None:
                flags["events"] = Path(scratch, "events.ndjson")
                flags["events"].write_text(events, encoding="utf-8")
            _, certificate = run("check", flags | {"no_human_report": True, "receipt_dir": scratch}, env=self._database)
        return cast(Certificate, certificate)
