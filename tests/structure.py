"""Checks the rules of the code's structure that the compiler does not. It prints each breach."""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
CORE = ROOT / "agent/core/src"
# Crates for async I/O, SQL, XML and HTTP.
IMPURE = re.compile(r"tokio|mio$|sql|postgres|xml|minidom|xmpp|http|hyper|reqwest|axum")
IMPLEMENTED = re.compile(r"^impl(?:<.*?>)? (?:.* for )?(\w+)", re.MULTILINE)
MOST_FILES_FOR_A_TYPE = 4


def code_of(file: Path) -> str:
    return re.sub(r"//.*", "", file.read_text())


def impure_dependencies() -> Iterator[str]:
    for package in ["handraise-protocol", "handraise-core"]:
        command = ["cargo", "tree", "--locked", "--edges=normal", "--prefix=none", "-p", package]
        tree = subprocess.check_output(command, cwd=ROOT, text=True)
        for name in sorted({line.split()[0] for line in tree.splitlines()}):
            if IMPURE.search(name):
                yield f"{package} depends on {name}. It must do no I/O, so move that code to the runtime."


def parts_named_in(file: Path) -> set[str]:
    """The first name of each path that leaves the file's own part."""
    depth = len(file.relative_to(CORE).parts)
    code = code_of(file).split("#[cfg(test)]")[0].replace("super::" * depth, "crate::")
    names = set(re.findall(r"crate::(\w+)", code))
    for group in re.findall(r"crate::\{([^;]*)\};", code):
        while "{" in group:
            group = re.sub(r"\{[^{}]*\}", "", group)
        names.update(re.findall(r"(?:^|,)\s*(\w+)", group))
    return names


def cycles() -> Iterator[str]:
    """A part may use only those that lib.rs lists above it, so the parts can form no cycle."""
    order = re.findall(r"mod (\w+);", code_of(CORE / "lib.rs"))
    for file in sorted(CORE.rglob("*.rs")):
        part = file.relative_to(CORE).parts[0].removesuffix(".rs")
        later = order[order.index(part) + 1 :] if part in order else []
        for used in sorted(parts_named_in(file).intersection(later)):
            yield f"{file.relative_to(ROOT)} uses `{used}`, which lib.rs lists below `{part}`."


def spread_types() -> Iterator[str]:
    files = defaultdict(set)
    listed = subprocess.check_output(["git", "ls-files", "*.rs"], cwd=ROOT, text=True).split()
    for path in listed:
        crate = re.split(r"(?<=src)/|(?<=^tests)/|(?<=^benches)/", path)[0]
        for name in IMPLEMENTED.findall(code_of(ROOT / path)):
            files[crate, name].add(path)
    for (_, name), paths in files.items():
        if len(paths) > MOST_FILES_FOR_A_TYPE:
            yield f"The methods of {name} are spread over {', '.join(sorted(paths))}. Split the type."


if __name__ == "__main__":
    sys.exit("\n".join([*impure_dependencies(), *cycles(), *spread_types()]) or None)
