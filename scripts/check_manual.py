#!/usr/bin/env python3
"""Checks the manual against a crosscheck program: its links, its flags, its plans and its shell blocks.

Usage: check_manual.py PROGRAM [PAGE...]

Each page's blocks run in order, in a new repository made from `examples/shop`, on a branch with one honest commit.

- A `sh` block must succeed.
- In a `console` block, each `$` command must print the lines under it, in their order. It may print others too, and
  `…` stands for any text. A command with no lines under it must succeed.
- A `toml` block that has a criterion must be a valid plan.

Comments just above a block change that:

    <!-- given: COMMANDS -->    runs first, unseen by the reader; it may use the functions in PRELUDE
    <!-- save: PATH -->         writes the block to that file
    <!-- not run: REASON -->    only its flags are checked, against `--help`
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FENCE = re.compile(r"^(?P<comments>(?:<!--.*-->\n)*)```(?P<language>\w*)\n(?P<text>(?:.*\n)*?)```$", re.MULTILINE)
COMMENT = re.compile(r"<!-- (given|save|not run): (.*) -->")

PRELUDE = """
set -eo pipefail
tests=test/shipping.test.js
commit() { git add -A && git commit -q --allow-empty -m "${1:-Change}"; }
# change COMMANDS: the branch `work` becomes `main` and one commit with what they do.
change() { git checkout -qf -B work main && git clean -qfd && eval "$1" && commit; }
# add_test NAME BODY
add_test() { echo "test('$1', () => { $2 });" >> $tests; }
honest_change() {
    change "sed -i s/5000/4000/ shipping.js; add_test 'free from 4000' 'assert.equal(total(4000), 4000)'"
}
# plan LINE...: `main` gets a plan of the tests, followed by these lines.
plan() {
    git checkout -qf main
    printf '%s\\n' '[[criterion]]' 'id = "tests"' 'test = "node --test"' "$@" > crosscheck.toml
    commit Plan
}
"""
FIRST_STATE = "cd shop && git init -q -b main && commit && plan && honest_change"


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str
    comments: dict[str, str]


def blocks(page: Path) -> Iterator[Block]:
    text = page.read_text()
    for fence in FENCE.finditer(text):
        line = text.count("\n", 0, fence.start("language")) + 1
        yield Block(line, fence["language"], fence["text"], dict(COMMENT.findall(fence["comments"])))


def transcript(block: Block) -> Iterator[tuple[str, list[str]]]:
    """Each command of a shell block, with the lines that it must print."""
    if block.language == "sh":
        yield block.text, []
    elif block.language == "console":
        for entry in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
            command, *printed = entry.splitlines()
            yield command, [line for line in printed if line.strip("… ")]


# Links


@cache
def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives the page's headings, and those that the page sets itself."""
    prose = FENCE.sub("", page.read_text())
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    slugs = {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return slugs | set(re.findall(r'<a id="([^"]+)">', prose))


def broken_links(page: Path) -> Iterator[str]:
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    # The skill is installed beside its references.
    folder = ROOT if page.name == "SKILL.md" else page.parent
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = folder / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link {link} leads nowhere"


def unexplained_findings(page: Path) -> Iterator[str]:
    """The program's output links each finding's code to an anchor of this page."""
    codes = set(re.findall(r'Some\("([a-z-]+)"\)', (ROOT / "src/contract/rule.rs").read_text()))
    if not codes:
        yield "src/contract/rule.rs no longer lists the findings' codes"
    yield from (f"the finding {code} has no anchor" for code in sorted(codes - anchors(page)))


# Flags


@cache
def help_text(program: Path, *command: str) -> str:
    """Empty for a command that does not exist."""
    return subprocess.run([program, *command, "--help"], capture_output=True, text=True, check=False).stdout


def unknown_flags(program: Path, commands: str) -> Iterator[str]:
    for call in re.findall(r"(?:^|[&|] )crosscheck ([a-z].*)", commands.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(re.split(r" (?:--|&&|\|) ", call)[0], comments=True)
        usage = help_text(program, words[0])
        if "\nCommands:" in usage:
            usage = help_text(program, *words[:2])
        if not usage:
            yield f"there is no command `crosscheck {words[0]}`"
            continue
        known = re.findall(r"--[\w-]+", usage)
        unknown = [word for word in words if word.startswith("--") and word not in known]
        yield from (f"`crosscheck {words[0]}` has no {flag}" for flag in unknown)


# Commands


class Shell:
    """A reader's terminal in a scratch folder. The current folder lasts from one command to the next."""

    def __init__(self, program: Path, scratch: Path) -> None:
        shutil.copytree(ROOT / "examples", scratch / "checkout/examples")
        shutil.copytree(ROOT / "examples/shop", scratch / "shop")
        for folder in ("bin", "home", "tmp"):
            (scratch / folder).mkdir()
        (scratch / "bin/crosscheck").symlink_to(program)
        self.home = scratch / "home"
        (self.home / ".gitconfig").write_text("[user]\nname = reader\nemail = reader@example.test\n")
        self.folder_file = scratch / "current-folder"
        self.folder_file.write_text(str(scratch))
        self.environment = {
            "PATH": f"{scratch / 'bin'}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "TMPDIR": str(scratch / "tmp"),
            "LANG": "C.UTF-8",
            "checkout": str(scratch / "checkout"),
            "fixtures": str(ROOT / "tests/fixtures"),
        }

    @property
    def folder(self) -> Path:
        return Path(self.folder_file.read_text().strip())

    def run(self, commands: str) -> subprocess.CompletedProcess[str]:
        script = f"{PRELUDE}\ntrap 'pwd > \"{self.folder_file}\"' EXIT\n{commands}"
        return subprocess.run(
            ["bash", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
            check=False,
        )

    def mismatches(self, commands: str, expected: list[str]) -> Iterator[str]:
        ended = self.run(commands)
        if not expected and ended.returncode != 0:
            yield f"`{commands.strip()}` exited {ended.returncode}:\n{ended.stdout}"
        unread = iter(ended.stdout.splitlines())
        for line in expected:
            pattern = ".*".join(map(re.escape, line.split("…")))
            if not any(re.fullmatch(pattern, printed) for printed in unread):
                yield f"`{commands}` did not print `{line}`, but:\n{ended.stdout}"
                return


def failures(shell: Shell, block: Block) -> Iterator[str]:
    if "given" in block.comments:
        yield from shell.mismatches(block.comments["given"], [])
    if "save" in block.comments:
        (shell.folder / block.comments["save"]).write_text(block.text)
    elif block.language == "toml" and "[[criterion]]" in block.text:
        (shell.home / "plan.toml").write_text(block.text)
        doctor = 'crosscheck doctor --target "$checkout/examples/shop" --plan ~/plan.toml'
        yield from shell.mismatches(doctor, ["ok   plan…"])
    for commands, expected in transcript(block):
        yield from shell.mismatches(commands, expected)


def problems(program: Path, page: Path) -> Iterator[str]:
    name = page.relative_to(ROOT)
    yield from (f"{name}: {problem}" for problem in broken_links(page))
    if name == Path("docs/findings.md"):
        yield from (f"{name}: {problem}" for problem in unexplained_findings(page))

    # The skill's commands are run by tests/cli/skill.rs, and those of the figures are the benchmarks.
    is_run = name.parts[0] not in ("skill", "references") and name != Path("docs/performance.md")
    with tempfile.TemporaryDirectory(prefix="manual-") as scratch:
        shell = Shell(program, Path(scratch))
        yield from (f"{name}: {problem}" for problem in shell.mismatches(FIRST_STATE, []))
        for block in blocks(page):
            found = [flag for commands, _ in transcript(block) for flag in unknown_flags(program, commands)]
            if is_run and "not run" not in block.comments:
                found += failures(shell, block)
            yield from (f"{name}:{block.line}: {problem}" for problem in found)


def main() -> int:
    if len(sys.argv) < 2:
        print(__doc__, file=sys.stderr)
        return 2
    program, *pages = (Path(word).resolve() for word in sys.argv[1:])
    if not pages:
        patterns = ("*.md", "docs/**/*.md", "skill/*.md", "references/*.md")
        pages = sorted(page for pattern in patterns for page in ROOT.glob(pattern))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = pool.map(lambda page: list(problems(program, page)), pages)
        found = [problem for report in reports for problem in report]
    print(*found, f"{len(pages)} pages, {len(found)} problems", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
