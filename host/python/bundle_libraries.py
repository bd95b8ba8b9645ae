"""Puts the shared libraries that the wheel's binaries load into the package, with licence texts.

Each library gets a name of its own. The loader serves a name once in a process, so our libtbb.so.12
would otherwise stand in for the newer one of a package that is imported later.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

# The C and C++ runtimes stay the system's, and the driver is never bundled.
SYSTEM = re.compile(r"ld-|lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|cuda)\.so")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def loaded_by(binary: Path) -> dict[str, Path]:
    found = re.findall(r"^\s*(\S+) => (.+) \(0x", output_of("ldd", binary), re.MULTILINE)
    return {name: Path(path) for name, path in found if not SYSTEM.match(Path(name).name)}


def conda_licences(file: Path) -> list[Path]:
    for prefix in file.parents:
        for record in prefix.glob("conda-meta/*.json"):
            package = json.loads(record.read_text())
            if file.relative_to(prefix).as_posix() in package.get("files", ()):
                folder = Path(package.get("extracted_package_dir") or package["link"]["source"])
                return sorted(folder.glob("info/licenses/**/*"))
    return []


def debian_licences(file: Path) -> list[Path]:
    if not shutil.which("dpkg-query"):
        return []
    # dpkg may know /usr/lib as /lib.
    names = [str(file), str(file).removeprefix("/usr")]
    owners = subprocess.run(["dpkg-query", "-S", *names], capture_output=True, text=True).stdout
    notice = Path("/usr/share/doc", re.split("[:,]", owners)[0], "copyright")
    if not owners or not notice.is_file():
        return []
    common = re.findall(
        r"/usr/share/common-licenses/[\w.+-]*\w", notice.read_text(errors="replace")
    )
    return [notice, *map(Path, sorted(set(common)))]


def toolkit_licences(file: Path) -> list[Path]:
    """NVIDIA's installers put the text at the toolkit's root, and its wheels in their metadata."""
    in_wheel = "nvidia_cuda_runtime*/**/License.txt"
    for folder in file.parents[:4]:
        for pattern in "EULA.txt", in_wheel, f"dist-info/{in_wheel}":
            if found := sorted(folder.glob(pattern)):
                return found
    return []


def licences_of(path: Path) -> list[Path]:
    """Those of the package that installed a file, or the files of a folder."""
    file = (min(path.iterdir()) if path.is_dir() else path).resolve()
    return conda_licences(file) or debian_licences(file) or toolkit_licences(file)


def write_licence(folder: Path, name: str, texts: list[Path]) -> None:
    text = "\n\n".join(path.read_text(errors="replace") for path in texts if path.is_file())
    folder.mkdir(exist_ok=True)
    if text:
        (folder / f"{name}.txt").write_text(text, "utf-8")
    elif os.environ.get("LRGPU_REQUIRE_LICENSES"):  # for a wheel that others will get
        sys.exit(f"found no licence text for {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--package", type=Path, required=True)
    parser.add_argument("--built", type=Path, nargs="+", help="binaries that find their libraries")
    parser.add_argument("--installed", type=Path, nargs="+", help="their copies in the wheel")
    parser.add_argument("--embedded", help="a CMake list of files of the packages compiled in")
    given = parser.parse_args()

    libraries = {name: path for binary in given.built for name, path in loaded_by(binary).items()}
    new_names = {name: name.replace(".so", "-lrgpu.so", 1) for name in libraries}
    folder, licences = given.package / "libs", given.package / "licenses"
    folder.mkdir(exist_ok=True)
    copies = [
        Path(shutil.copyfile(libraries[name], folder / new_names[name])) for name in libraries
    ]
    for copy in copies:
        output_of("patchelf", "--set-soname", copy.name, copy)
        output_of("patchelf", "--set-rpath", "$ORIGIN", copy)
    renames = [word for pair in new_names.items() for word in ("--replace-needed", *pair)]
    for binary in [*copies, *given.installed]:
        output_of("patchelf", *renames, binary)

    for path in [*libraries.values(), *map(Path, given.embedded.split(";"))]:
        name = path.parent.name if path.name == "cmake" else path.name.partition(".")[0]
        write_licence(licences, name, licences_of(path))
    nanobind = [Path(file.locate()) for file in metadata.files("nanobind") or ()]
    write_licence(licences, "nanobind", [path for path in nanobind if "LICENSE" in path.name])


if __name__ == "__main__":
    main()
