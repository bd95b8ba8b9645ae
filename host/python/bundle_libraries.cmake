# Copies what `program` and `extension` load into the package. A wheel cannot hold links, so each
# library goes in once, under the name that it is asked for by. The C and C++ runtimes stay the
# system's.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" MODULES "${extension}"
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|cuda)\\.so")
foreach(library IN LISTS libraries)
  get_filename_component(name "${library}" NAME)
  file(REAL_PATH "${library}" real)
  file(INSTALL "${real}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lrgpu/libs" RENAME "${name}")
endforeach()
