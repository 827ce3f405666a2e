"""The tests run against the installed wheel, with no crosscheck on PATH but the one that it carries."""

import subprocess
import sys
from pathlib import Path

import pytest
from crosscheck import Crosscheck


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    subprocess.run([Path(sys.prefix, "bin/crosscheck"), "init", "--database", "sqlite"], check=True)
    return Crosscheck(registry_path="agentskeptic/tools.json", database_url="demo.db")
