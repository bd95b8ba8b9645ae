# Finds the libraries, and names all the missing ones in one message.
set(missing_packages "")
macro(lrgpu_need package found debian_name)
  find_package(${package} QUIET ${ARGN})
  if(NOT ${found})
    list(APPEND missing_packages ${debian_name})
  endif()
endmacro()

lrgpu_need(TBB TBB_FOUND libtbb-dev CONFIG)
lrgpu_need(Threads Threads_FOUND libc6-dev)
lrgpu_need(hwy hwy_FOUND libhwy-dev CONFIG)
lrgpu_need(fmt fmt_FOUND libfmt-dev CONFIG)
lrgpu_need(Eigen3 Eigen3_FOUND libeigen3-dev CONFIG)
lrgpu_need(CLI11 CLI11_FOUND libcli11-dev CONFIG)
lrgpu_need(nlohmann_json nlohmann_json_FOUND nlohmann-json3-dev CONFIG)
lrgpu_need(FastFloat FastFloat_FOUND libfast-float-dev CONFIG)
lrgpu_need(ZLIB ZLIB_FOUND zlib1g-dev)
lrgpu_need(BZip2 BZIP2_FOUND libbz2-dev)
lrgpu_need(LibLZMA LIBLZMA_FOUND liblzma-dev)
lrgpu_need(zstd zstd_FOUND libzstd-dev CONFIG)
lrgpu_need(Iconv Iconv_FOUND libc6-dev)  # part of glibc, but conda-forge has a library of its own

if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "Libraries are missing. On Debian or Ubuntu:\n"
    "  sudo apt-get install ${missing_packages}\n"
    "Before Debian 12 or Ubuntu 24.04, or without root, build in the conda-forge environment of "
    "environment.yml: see docs/install.md.")
endif()

set(LRGPU_CODECS ZLIB::ZLIB BZip2::BZip2 LibLZMA::LibLZMA zstd::libzstd_shared)
set(LRGPU_LINKED TBB::tbb Threads::Threads hwy::hwy fmt::fmt ${LRGPU_CODECS}
  Iconv::Iconv ${CMAKE_DL_LIBS})
set(LRGPU_HEADER_ONLY Eigen3::Eigen nlohmann_json::nlohmann_json FastFloat::fast_float)
