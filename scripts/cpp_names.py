"""Questions about the names that C++ files define, answered from their text in milliseconds.

    cpp_names.py check-types      fails if two files define a type of the same full name
    cpp_names.py batches FILE...  prints, a line each, groups of files that can compile as one

It relies on clang-format, which starts what a namespace holds in the first column.
"""

import functools
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
MOST_FILES_IN_A_BATCH = 10

TYPE = re.compile(
    r"(?:struct|class|union|enum(?: class)?) (?:\[\[.*?\]\] |alignas\(.*?\) )?([\w:]+)"
    r"(?: final)? ?(?::[^:][^;]*)?(?:\{.*)?$"
)
OTHER = re.compile(r"(?!template |namespace |using namespace )[\w\[].*?\b(\w+)(\(| =|\{|;|\[)")


class Definition(NamedTuple):
    name: str
    kind: str  # type, function or other
    namespace: str
    local: bool  # to its file
    line: int


@functools.cache
def definitions(path: Path) -> list[Definition]:
    found: list[Definition] = []
    namespaces: list[str] = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        line = line.partition("  //")[0].rstrip() if line[:1] != "}" else line
        if opening := re.fullmatch(r"namespace ?([\w:]*) \{", line):
            namespaces.append(opening[1])
        elif line.startswith("}  // namespace") and namespaces:
            namespaces.pop()
        else:
            place = "::".join(filter(None, namespaces)), "" in namespaces or line[:7] == "static "
            if match := TYPE.match(line):
                found.append(Definition(match[1], "type", *place, number))
            elif match := OTHER.match(line):
                kind = "function" if match[2] == "(" else "other"
                names = {match[1], *re.findall(r", (\w+) =", line if kind == "other" else "")}
                found += [Definition(name, kind, *place, number) for name in names]
    return found


def sources(*endings: str) -> list[Path]:
    folders = (ROOT / name for name in ("bench", "host", "include", "kernels", "tests"))
    return sorted(
        path for folder in folders for path in folder.rglob("*") if path.suffix in endings
    )


def repeated_types(paths: Iterable[Path]) -> list[str]:
    """The linker keeps one copy of each inline member, such as std::vector's, for both layouts."""
    places: dict[str, dict[Path, int]] = defaultdict(dict)
    for path in paths:
        for one in definitions(path):
            if one.kind == "type" and not one.local:
                places[f"{one.namespace}::{one.name}"][path] = one.line
    return [
        f"{name} is defined in " + " and in ".join(f"{path}:{line}" for path, line in at.items())
        for name, at in places.items()
        if len(at) > 1
    ]


def batches(paths: Iterable[Path]) -> list[list[Path]]:
    """Files of a batch share no local name, and hide no name of a header that another includes."""
    in_headers = {one.name for path in sources(".h", ".cuh") for one in definitions(path)}
    alone: list[list[Path]] = []
    groups: list[tuple[list[Path], set[str]]] = []
    for path in paths:
        local = {one.name for one in definitions(path) if one.local and not one.name.isupper()}
        if local & in_headers or re.search(r"^#(define|undef)", path.read_text(), re.MULTILINE):
            alone.append([path])
            continue
        for members, names in groups:
            if len(members) < MOST_FILES_IN_A_BATCH and not names & local:
                members.append(path)
                names |= local
                break
        else:
            groups.append(([path], local))
    return [members for members, _ in groups] + alone


def main(command: str, *files: str) -> int:
    if command == "batches":
        for batch in batches(map(Path, files)):
            print(*batch, sep="|")
        return 0
    # The emulation's shadow headers replace those of kernels/ and never meet them.
    linked = (path for path in sources(".h", ".cpp", ".cuh", ".cu") if "shadow" not in path.parts)
    faults = repeated_types(map(Path, files) if files else linked)
    for fault in faults:
        print(fault, file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
