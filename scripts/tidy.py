"""Runs clang-tidy once on every C++ and CUDA source, whether or not build/ compiles it.

Parsing headers is most of its time, so files with the same flags are first tried several at once.
Those of a batch that is not clean are then checked one by one, and that result counts.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
from cpp_names import batches

ROOT = Path(__file__).resolve().parent.parent


def own_flags(source: Path) -> tuple[str, ...]:
    """For what only nvcc, the wheel, the fuzzers or another configuration compiles."""
    words = ["-std=c++20", f"-I{ROOT}", f"-I{ROOT}/include"]
    words += ["-DLRGPU_FUZZED_FORMAT=bin", "-isystem", sysconfig.get_path("include")]
    words += ["-isystem", nanobind.include_dir()]
    if source.suffix == ".cu":
        cuda = Path(shutil.which("nvcc") or "nvcc").resolve().parent.parent
        words += ["-x", "cuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={cuda}"]
        words += ["-Wno-unknown-cuda-version", "-isystem", f"{cuda}/include/cccl"]
    return tuple(words)


def built_flags() -> dict[Path, tuple[str, ...]]:
    found: dict[Path, tuple[str, ...]] = {}
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        words, file = shlex.split(entry["command"]), Path(entry["file"])
        if "nvcc" in words[0] or not file.exists():
            continue
        members = (
            re.findall('#include "(.*)"', file.read_text()) if "Unity" in file.parts else [file]
        )
        found |= dict.fromkeys(map(Path, members), tuple(words[1 : words.index("-o")]))
    return found


def joined(sources: list[Path]) -> str:
    """Their text, not #includes of them, since some checks look only at the main file."""
    lines: list[str] = []
    included: set[str] = set()
    for source in sources:
        own = source.read_text().splitlines()
        lines += [line for line in own if line not in included]
        included |= {line for line in own if line.startswith("#include")}
    return "\n".join(lines) + "\n"


def findings(source: Path, flags: tuple[str, ...]) -> str:
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT}/.clang-tidy", str(source), "--"]
    done = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
    return (done.stdout or done.stderr) if done.returncode else ""


def count_clean(sources: list[Path], flags: tuple[str, ...]) -> int:
    if len(sources) > 1:
        with tempfile.NamedTemporaryFile("w", suffix=sources[0].suffix) as batch:
            batch.write(joined(sources))
            batch.flush()
            if not findings(Path(batch.name), flags):
                return len(sources)
    faults = [text for source in sources if (text := findings(source, flags))]
    print(*faults, end="", flush=True)
    return len(sources) - len(faults)


def main() -> int:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(
        [*listing, *(sys.argv[1:] or ["*.cpp", "*.cu"])], cwd=ROOT, text=True
    )
    sources = [ROOT / name for name in names.splitlines() if name.endswith((".cpp", ".cu"))]
    sources = [source for source in sources if source.exists()]
    built, alike = built_flags(), defaultdict(list)
    for source in sources:
        alike[built.get(source) or own_flags(source), source.suffix].append(source)
    jobs = [(batch, flags) for (flags, _), files in alike.items() for batch in batches(files)]
    jobs.sort(key=lambda job: -len(job[0]))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        clean = sum(pool.map(lambda job: count_clean(*job), jobs))
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
