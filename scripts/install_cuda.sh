#!/usr/bin/env bash
# Finds or installs a CUDA Toolkit that the driver can run. install_dependencies.sh sources it.
# The driver itself is left alone.

# One property of each GPU. Nothing where there is no driver.
ask_driver() {
  nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null | grep -E '^[0-9.]+$' || true
}

# The newest major version of CUDA that the driver runs, or 0 if it is too old for this project.
driver_cuda() {
  local version
  version=$(ask_driver driver_version | sed -n '1s/\..*//p')
  echo $((${version:-580} >= 580 ? 13 : version >= 525 ? 12 : 0))
}

# toolkit_serves FOLDER NEWEST: whether it holds a whole toolkit, from CUDA 12 up to NEWEST.
toolkit_serves() {
  local major
  major=$("$1/bin/nvcc" --version 2>/dev/null | sed -n 's/.*release \([0-9]*\).*/\1/p') || return 1
  ((${major:-0} >= 12 && major <= $2)) &&
    [[ -e $1/include/cusolverDn.h || -e $1/targets/$(uname -m)-linux/include/cusolverDn.h ]]
}

install_cuda_13() {
  local toolkit=$PWD/.cuda/nvidia/cu13 library
  install_python_packages --upgrade --target .cuda \
    'cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,cublas,cusparse,cusolver,nvjitlink]==13.0.*'
  for library in "$toolkit"/lib/*.so.*; do ln -sf "${library##*/}" "${library%%.so.*}.so"; done
  ln -sfn lib "$toolkit/lib64"
}

# NVIDIA's wheels of CUDA 12 lack nvcc, so this comes from conda-forge, by conda's own library.
install_cuda_12() {
  install_python_packages py-rattler
  python - "$PWD/.cuda/cu12" "cuda-version=${1:-12.9}" cuda-nvcc-impl cuda-cudart-dev \
    cuda-cudart-static cuda-cccl libcublas-dev libcusolver-dev libcusparse-dev <<'END'
import asyncio, os, sys
import rattler

async def main(prefix, *packages):
    host = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=host)
    await rattler.install(records, prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
END
}

# Puts the toolkit on the PATH, and links it as .cuda/toolkit, where CMake looks for it.
install_cuda() {
  local newest toolkit candidates=()
  newest=$(driver_cuda)
  if ((newest == 0)); then
    echo "NVIDIA driver $(ask_driver driver_version | head -1) is too old: a GPU needs 525 or later" >&2
    return 1
  fi
  if toolkit=$(command -v nvcc); then candidates=("${toolkit%/bin/nvcc}"); fi
  candidates+=(/usr/local/cuda /usr/local/cuda-1[2-9]* "$PWD"/.cuda/{nvidia/cu13,cu12})
  for toolkit in "${candidates[@]}" ""; do
    if [[ -n $toolkit ]] && toolkit_serves "$toolkit" "$newest"; then break; fi
  done
  if [[ -z $toolkit ]]; then
    echo "Installing CUDA $newest in .cuda/"
    if ((newest == 13)); then
      install_cuda_13 && toolkit=$PWD/.cuda/nvidia/cu13
    else
      install_cuda_12 && toolkit=$PWD/.cuda/cu12
    fi || return 1
  fi
  mkdir -p .cuda
  ln -sfn "$toolkit" .cuda/toolkit
  [[ $(command -v nvcc) == "$toolkit/bin/nvcc" ]] || PATH=$toolkit/bin:$PATH
  export CUDAToolkit_ROOT=$toolkit
}

# For CUDAARCHS: the newest that nvcc has for each GPU that is present. With none it is 75, whose
# PTX a driver can compile for any later GPU.
gpu_architectures() {
  local capability
  for capability in $(ask_driver compute_cap | tr -d .); do
    nvcc --list-gpu-arch | sed 's/compute_//' | sort -n |
      awk -v most="$capability" '$1 >= 75 && $1 <= most { best = $1 } END { if (best) print best }'
  done | sort -nu | paste -sd ';' | grep . || echo 75
}
