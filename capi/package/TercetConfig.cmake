# What find_package(Tercet) reads. It defines these targets:
#
#   Tercet::runtime  libtercet.so and its header
#   Tercet::tercet   the command, unless only the runtime is installed

get_filename_component(_tercet_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_tercet_prefix "${_tercet_prefix}/../../.." ABSOLUTE)

if(NOT TARGET Tercet::runtime)
  add_library(Tercet::runtime SHARED IMPORTED)
  set_target_properties(Tercet::runtime PROPERTIES
    IMPORTED_LOCATION "${_tercet_prefix}/lib/libtercet.so.1"
    IMPORTED_SONAME libtercet.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_tercet_prefix}/include")
endif()

if(NOT TARGET Tercet::tercet AND EXISTS "${_tercet_prefix}/bin/tercet")
  add_executable(Tercet::tercet IMPORTED)
  set_target_properties(Tercet::tercet PROPERTIES
    IMPORTED_LOCATION "${_tercet_prefix}/bin/tercet")
endif()

unset(_tercet_prefix)
