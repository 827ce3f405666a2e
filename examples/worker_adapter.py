"""An adapter for `crosscheck publish --worker-command`, which keeps threads in SQLite.

crosscheck publish --worker-command 'python3 worker_adapter.py threads.db'
"""

import json
import sqlite3
import sys
from typing import Any

SCHEMA = """
CREATE TABLE IF NOT EXISTS messages (
    thread TEXT, packet_id TEXT, body TEXT NOT NULL, PRIMARY KEY (thread, packet_id)
)
"""


def answer(request: dict[str, Any], store: sqlite3.Connection) -> dict[str, Any]:
    thread = request["destination"]["locator"]
    if request["operation"] == "verify_destination":
        # A real harness asks here whether this thread is the one that made the target.
        return {"bound": request["destination"]["kind"] == "worker-thread"}
    packet_id = request["packet_id"]
    if request["operation"] == "find_owned":
        query = "SELECT body FROM messages WHERE thread = ? AND packet_id = ?"
        rows = store.execute(query, (thread, packet_id))
        locator = f"thread:{thread}/{packet_id}"
        return {"comments": [{"id": packet_id, "body": body, "locator": locator} for (body,) in rows]}
    # The primary key makes a repeated `put` harmless.
    store.execute("REPLACE INTO messages VALUES (?, ?, ?)", (thread, packet_id, request["body"]))
    return {}


if __name__ == "__main__":
    with sqlite3.connect(sys.argv[1]) as database:
        database.execute(SCHEMA)
        reply = answer(json.load(sys.stdin), database)
    json.dump(reply, sys.stdout)
