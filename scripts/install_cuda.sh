#!/usr/bin/env bash
# Finds or installs a CUDA Toolkit. install_dependencies.sh sources it.

# Where there is no CUDA Toolkit, puts NVIDIA's own wheels of it in .cuda/. The driver is left alone.
install_cuda() {
  local toolkit=$PWD/.cuda/nvidia/cu13 library
  if nvcc --version >/dev/null 2>&1; then return; fi
  if [[ -x /usr/local/cuda/bin/nvcc ]]; then
    PATH=/usr/local/cuda/bin:$PATH
    return
  fi
  if [[ ! -e $toolkit/lib64 ]]; then
    echo "Installing the CUDA Toolkit in .cuda/"
    install_python_packages --upgrade --target .cuda \
      'cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,cublas,cusparse]==13.0.*'
    for library in "$toolkit"/lib/*.so.*; do ln -sf "${library##*/}" "${library%%.so.*}.so"; done
    ln -s lib "$toolkit/lib64"
  fi
  PATH=$toolkit/bin:$PATH
  export CUDAToolkit_ROOT=$toolkit
}
