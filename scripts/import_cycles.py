"""Fails if any files under src import each other, directly or through others."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

SOURCE = Path(__file__).resolve().parent.parent / "src"
USE = re.compile(r"^(?:pub(?:\([a-z]+\))? )?use ([^;]+);", re.MULTILINE)


def module_of(file: Path) -> Module:
    parts = file.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def expand(tree: str) -> Iterator[Module]:
    """Gives each path of a `use` that may hold braces."""
    innermost = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if innermost:
        flat = ",".join(innermost[1] + item.strip() for item in innermost[2].split(",") if item.strip())
        yield from expand(tree[: innermost.start()] + flat + tree[innermost.end() :])
    else:
        for path in filter(str.strip, tree.split(",")):
            yield tuple(part for part in path.split()[0].split("::") if part != "self")


FILES = {module_of(file): file for file in SOURCE.rglob("*.rs") if file.name != "main.rs"}
USES = {
    module: [path for tree in USE.findall(file.read_text()) for path in expand(tree)] for module, file in FILES.items()
}


def home(path: Module, module: Module) -> Module | None:
    """Finds the file that defines what a path names, following re-exports. `None` for another crate."""
    if path[0] not in ("crate", "super") and (*module, path[0]) not in FILES:
        return None
    for part in path:
        if part == "crate":
            module = ()
        elif part == "super":
            module = module[:-1]
        elif (*module, part) in FILES:
            module = (*module, part)
        else:
            exported = [use for use in USES[module] if use[-1] == part]
            return home(exported[0], module) if exported else module
    return module


def main() -> int:
    graph = {module: {home(path, module) for path in paths} - {None, module} for module, paths in USES.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        print(
            "These files import each other:",
            ", ".join(str(FILES[module].relative_to(SOURCE)) for module in error.args[1][1:]),
        )
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
