"""Runs clang-tidy once on every C++ and CUDA source, whether or not build/ compiles it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind

ROOT = Path(__file__).resolve().parent.parent


def own_command(source: Path) -> dict[str, str]:
    """For what only nvcc, the wheel, the fuzzers or another configuration compiles."""
    words = ["c++", "-std=c++20", f"-I{ROOT}", f"-I{ROOT}/include"]
    words += ["-DLRGPU_FUZZED_FORMAT=bin", "-isystem", sysconfig.get_path("include")]
    words += ["-isystem", nanobind.include_dir()]
    if source.suffix == ".cu":
        cuda = Path(shutil.which("nvcc") or "nvcc").resolve().parent.parent
        words += ["-x", "cuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={cuda}"]
        words += ["-Wno-unknown-cuda-version", "-isystem", f"{cuda}/include/cccl"]
    command = shlex.join([*words, "-c", str(source)])
    return {"directory": str(ROOT), "file": str(source), "command": command}


def main() -> int:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(
        [*listing, *(sys.argv[1:] or ["*.cpp", "*.cu"])], cwd=ROOT, text=True
    )
    sources = [ROOT / name for name in names.splitlines() if name.endswith((".cpp", ".cu"))]
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    built = {Path(entry["file"]): entry for entry in entries if "nvcc" not in entry["command"]}

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        commands = [built.get(source) or own_command(source) for source in sources]
        Path(folder, "compile_commands.json").write_text(json.dumps(commands))

        def passes(source: Path) -> bool:
            command = ["clang-tidy-22", "--quiet", "-p", folder, str(source)]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                print(done.stdout or done.stderr, flush=True)
            return done.returncode == 0

        clean = sum(pool.map(passes, sources))
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
