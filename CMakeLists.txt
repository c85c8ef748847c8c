cmake_minimum_required(VERSION 3.18...4.0)
project(neuralbandit LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# Eigen fixes its vector width at compile time, so the core is built once per instruction set.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_variants generic avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(all_variants neon)
else()
  set(all_variants generic)
endif()
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 -mavx512f -mavx512dq -mfma)

set(NEURALBANDIT_VARIANTS "${all_variants}" CACHE STRING "Instruction sets to build; one is quicker")
option(NEURALBANDIT_WERROR "Treat warnings as errors" OFF)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3.0 CONFIG REQUIRED)
find_package(Eigen3 3.4 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/neuralbandit/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_sources EXCLUDE REGEX "/cpu\\.cpp$")

# Most of the time for these goes to the headers that they share, so a unity build, which pip's is,
# compiles each folder as one file. scripts/lint joins the same ones.
foreach(folder bindings neuralbandit/agent neuralbandit/named neuralbandit/vw
    neuralbandit/policies/baselines)
  file(GLOB sources cpp/${folder}/*.cpp)
  get_filename_component(group ${folder} NAME)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endforeach()

foreach(variant IN LISTS NEURALBANDIT_VARIANTS)
  if(NOT variant IN_LIST all_variants)
    message(FATAL_ERROR "Cannot build ${variant} on this platform; choose from ${all_variants}")
  endif()
  set(module _${variant})
  pybind11_add_module(${module} NO_EXTRAS ${binding_sources} ${core_sources})
  set_target_properties(${module} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_include_directories(${module} PRIVATE cpp)
  target_precompile_headers(${module} PRIVATE <Eigen/Core> <memory> <optional> <sstream> <vector>)
  target_link_libraries(${module} PRIVATE Eigen3::Eigen Threads::Threads)
  target_compile_definitions(${module} PRIVATE
    NEURALBANDIT_VARIANT=${variant} NEURALBANDIT_MODULE=${module} EIGEN_MPL2_ONLY)
  # GCC warns of the attributes of vector types, and wrongly of Eigen's AVX-512 code.
  target_compile_options(${module} PRIVATE ${flags_${variant}} -fno-math-errno -Wall -Wextra
    $<$<CXX_COMPILER_ID:GNU>:-Wno-ignored-attributes -Wno-maybe-uninitialized -Wno-uninitialized>
    $<$<BOOL:${NEURALBANDIT_WERROR}>:-Werror>)
  install(TARGETS ${module} LIBRARY DESTINATION neuralbandit/_core)
endforeach()

Python_add_library(_cpu MODULE WITH_SOABI cpp/bindings/cpu.cpp)
set_target_properties(_cpu PROPERTIES UNITY_BUILD OFF)
install(TARGETS _cpu LIBRARY DESTINATION neuralbandit/_core)
