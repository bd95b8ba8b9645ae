# What find_package(lrgpu) finds.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lrgpu)
install(TARGETS lrgpu EXPORT lrgpu ARCHIVE COMPONENT library)
install(DIRECTORY include/lrgpu TYPE INCLUDE COMPONENT library)
install(EXPORT lrgpu NAMESPACE lrgpu:: FILE lrgpuTargets.cmake DESTINATION ${package_folder}
  COMPONENT library)
configure_file(cmake/lrgpuConfig.cmake.in lrgpuConfig.cmake @ONLY)
write_basic_package_version_file(lrgpuConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/lrgpuConfig.cmake ${PROJECT_BINARY_DIR}/lrgpuConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT library)
