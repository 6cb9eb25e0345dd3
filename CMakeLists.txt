# Builds every kernel with nvcc, as a check: warnings and register spills are errors, and the
# register report is printed. The package does not use this build; it compiles with NVRTC.
#
#   cmake -S . -B build && cmake --build build --parallel
cmake_minimum_required(VERSION 3.24)
set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90-real CACHE STRING "GPUs to build for")
project(gpudisc_kernels LANGUAGES CXX CUDA)

set(list_file ${PROJECT_SOURCE_DIR}/kernels/instances.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list_file})
file(STRINGS ${list_file} instances REGEX "^[a-z]")
foreach(instance IN LISTS instances)
  string(REGEX MATCH "^([a-z_]+) (.+)$" matched "${instance}")
  list(APPEND files ${CMAKE_MATCH_1})
  string(APPEND addresses_${CMAKE_MATCH_1} "    (const void*)${CMAKE_MATCH_2},\n")
endforeach()
list(REMOVE_DUPLICATES files)

# Taking a kernel's address makes nvcc instantiate it.
foreach(name IN LISTS files)
  file(CONFIGURE OUTPUT ${name}_instances.cu CONTENT
       "#include \"${name}.cu\"\nconst void* ${name}_instances[] = {\n${addresses_${name}}};\n")
  list(APPEND sources ${PROJECT_BINARY_DIR}/${name}_instances.cu)
endforeach()

add_library(kernels OBJECT ${sources})
target_include_directories(kernels PRIVATE kernels)
target_compile_features(kernels PRIVATE cuda_std_17)
target_compile_options(kernels PRIVATE
  -ftz=true --Werror=all-warnings -Xptxas=-v,--warn-on-spills,--warn-on-local-memory-usage)
