# Builds Attention.c against an installed Tercet; see docs/c-api.md.
cmake_minimum_required(VERSION 3.19)
project(Attention C)

find_package(Tercet 0.1 REQUIRED)

add_executable(attention Attention.c)
target_link_libraries(attention PRIVATE Tercet::runtime)

# An installation of the runtime alone has no compiler.
if(TARGET Tercet::tercet)
  add_custom_command(
    OUTPUT attention.tct
    COMMAND Tercet::tercet compile "${PROJECT_SOURCE_DIR}/attention.mlir" -o attention.tct
    DEPENDS attention.mlir
    VERBATIM)
  add_custom_target(artifact ALL DEPENDS attention.tct)
endif()
