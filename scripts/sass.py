"""Reads kernels' resources and machine code from object files, by cuobjdump. It needs no GPU."""

import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

# For each architecture: the warps, shared bytes and blocks that a multiprocessor holds.
LIMITS = {
    75: (32, 64 << 10, 16),
    80: (64, 164 << 10, 32),
    86: (48, 100 << 10, 16),
    89: (48, 100 << 10, 24),
    90: (64, 228 << 10, 32),
    100: (64, 228 << 10, 32),
    120: (48, 100 << 10, 24),
}
INSTRUCTION_BYTES = 16

# NVIDIA's wheels of the tools put them in the Python environment.
TOOL_PATH = os.pathsep.join(
    [
        os.environ.get("PATH", ""),
        *map(str, Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin")),
    ]
)


@dataclass(frozen=True)
class Instruction:
    address: int
    guarded: bool
    name: str
    operands: str
    sets: int  # the scoreboard that signals its result
    waits: int  # a bit for each scoreboard that it waits for

    @property
    def target(self) -> int | None:
        found = self.name.startswith("BRA") and re.search(r"0x([0-9a-f]+)$", self.operands)
        return int(found[1], 16) if found else None

    @property
    def is_wide_load(self) -> bool:
        return self.name.startswith("LDG") and ".128" in self.name

    @property
    def is_float64(self) -> bool:
        converts = self.name.startswith(("F2F", "I2F", "F2I", "FRND")) and "F64" in self.name
        return converts or self.name.startswith(("DADD", "DMUL", "DFMA", "DSET", "DMNM"))


@dataclass(frozen=True)
class Kernel:
    architecture: int
    symbol: str
    name: str  # with template arguments, without namespaces and parameters
    registers: int
    stack_bytes: int
    shared_bytes: int

    def resident_blocks(self, threads: int) -> int:
        # An architecture that is not listed is like the one before it.
        warps, shared, most = LIMITS[max(known for known in LIMITS if known <= self.architecture)]
        # Each quarter of a multiprocessor has 16,384 registers, given out 8 to a thread.
        warps = min(warps, 4 * (16384 // (-(-self.registers // 8) * 8 * 32)))
        return min(warps // (threads // 32), shared // max(self.shared_bytes, 1), most)


def tools_are_installed() -> bool:
    return all(shutil.which(tool, path=TOOL_PATH) for tool in ("cuobjdump", "nvdisasm"))


def _run(*command: str, stdin: str = "") -> str:
    environment = {**os.environ, "PATH": TOOL_PATH}
    return subprocess.check_output(command, input=stdin, text=True, env=environment)


def read_kernels(path: str) -> list[Kernel]:
    """One for each architecture that a kernel is compiled for."""
    usage = _run("cuobjdump", "-res-usage", path)
    symbols = re.findall(r"Function (\S+):", usage)
    names = dict(zip(symbols, _run("c++filt", stdin="\n".join(symbols)).splitlines(), strict=True))
    kernels, architecture = [], 0
    for match in re.finditer(r"arch = sm_(\d+)|Function (\S+):\n(.*)", usage):
        if match[1]:
            architecture = int(match[1])
            continue
        used = {key: int(value) for key, value in re.findall(r"(\w+):(\d+)", match[3])}
        name = re.sub(r"lrgpu::gpu::|\(anonymous namespace\)::|void ", "", names[match[2]])
        resources = used["REG"], used["STACK"], used["SHARED"]
        kernels.append(Kernel(architecture, match[2], name.split("(")[0], *resources))
    return kernels


def read_code(path: str, kernels: list[Kernel]) -> dict[Kernel, list[Instruction]]:
    """The instructions of some of the file's kernels."""
    code = {}
    for architecture in {kernel.architecture for kernel in kernels}:
        wanted = {
            kernel.symbol: kernel for kernel in kernels if kernel.architecture == architecture
        }
        options = ["-sass", "-arch", f"sm_{architecture}", "-fun", ",".join(wanted)]
        for listing in _run("cuobjdump", *options, path).split("Function : ")[1:]:
            pattern = r"/\*([0-9a-f]{4,})\*/\s+(@\S+ )?(\S+?)( .*?)?\s*;.*\n\s+/\* (0x\w+)"
            instructions = []
            for address, guard, name, operands, high_word in re.findall(pattern, listing):
                # Since sm_70, the scoreboard fields are bits 110-112 and 116-121.
                sets, waits = int(high_word, 16) >> 46 & 7, int(high_word, 16) >> 52 & 63
                instructions.append(
                    Instruction(int(address, 16), bool(guard), name, operands, sets, waits)
                )
            code[wanted[listing.split()[0]]] = instructions
    return code


def loops(code: list[Instruction]) -> list[list[Instruction]]:
    return [
        code[branch.target // INSTRUCTION_BYTES : branch.address // INSTRUCTION_BYTES + 1]
        for branch in code
        if branch.target is not None and branch.target < branch.address
    ]


def usual_path(loop: list[Instruction]) -> list[Instruction]:
    """One trip round a loop: through its 128-bit loads and its sums, and past its rare cases."""

    def reward(instruction: Instruction) -> int:
        if instruction.is_wide_load or instruction.name.startswith("DADD"):
            return 1000
        return -100 if instruction.name.startswith("CALL") else -1

    # From each instruction to the end: the best reward, and the next instruction on that path.
    best: dict[int, tuple[float, int]] = {len(loop): (0, 0)}
    for at, instruction in reversed(list(enumerate(loop))):
        target = instruction.target
        always_jumps = target is not None and not instruction.guarded
        always_jumps &= "," not in instruction.operands and at + 1 < len(loop)
        following = [] if always_jumps else [at + 1]
        if target is not None and instruction.address < target <= loop[-1].address:
            following.append((target - loop[0].address) // INSTRUCTION_BYTES)
        score, step = max(((best[n][0], n) for n in following), default=(-1e9, len(loop)))
        best[at] = score + reward(instruction), step
    path, at = [], 0
    while at < len(loop):
        path.append(loop[at])
        at = best[at][1]
    return path


def loads_in_flight(path: list[Instruction]) -> int:
    """How many 128-bit loads are issued before the first wait for one of them."""
    scoreboards = count = 0
    for instruction in path:
        if instruction.waits & scoreboards:
            break
        if instruction.is_wide_load:
            scoreboards |= 1 << instruction.sets
            count += 1
    return count
