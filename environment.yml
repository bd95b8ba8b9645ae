# Everything that a build needs, where the system's packages are too old or you are not root.
#   micromamba create -f environment.yml && micromamba activate lrgpu && pip install .
name: lrgpu
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - gxx=13
  - cmake>=3.25
  - ninja
  - tbb-devel
  - libhwy
  - fmt
  - eigen
  - cli11
  - nlohmann_json
  - fast_float
  - zlib
  - bzip2
  - liblzma-devel
  - zstd
  # Leave these out for a build with no GPU code. CUDA 12 runs on every driver from 525.
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cudart-static
  - libcublas-dev
  - libcusolver-dev
