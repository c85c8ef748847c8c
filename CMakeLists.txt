# There is one module for each instruction set, since Eigen fixes its vector width at compile time.
# Only the numeric code is compiled for each; the rest is compiled once and linked into them all.
#
# A linker keeps one copy of each inline function and template, whatever it was compiled for. So
# objects of two instruction sets never go into one module: each holds its own and the portable
# ones, and Python loads only a module that the CPU can run.
cmake_minimum_required(VERSION 3.18...4.0)
project(neuralbandit LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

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
option(NEURALBANDIT_PROBES "Also build tests/native, through which tests reach inner parts" OFF)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3.0 CONFIG REQUIRED)
find_package(Eigen3 3.4 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)

include_directories(cpp)
# GCC warns of the attributes of vector types, and wrongly of Eigen's AVX-512 code.
add_compile_options(-fno-math-errno -Wall -Wextra $<$<BOOL:${NEURALBANDIT_WERROR}>:-Werror>
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-ignored-attributes;-Wno-maybe-uninitialized;-Wno-uninitialized>")

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/neuralbandit/*.cpp)
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
file(GLOB probe_sources CONFIGURE_DEPENDS tests/native/*.cpp)

# The policies and their models are numeric, but for those that only check or count.
set(numeric_sources ${core_sources})
list(FILTER numeric_sources INCLUDE REGEX "cpp/neuralbandit/(nn|adaptive|policies)/")
list(FILTER numeric_sources EXCLUDE REGEX
  "/policies/(policy|baselines/(counting_policy|ucb|uct|exp3_policy))\\.cpp$")
set(portable_sources ${core_sources})
list(REMOVE_ITEM portable_sources ${numeric_sources})

# Much of a file's time goes to its headers, so a unity build, which pip's is, compiles each part,
# such as cpp/neuralbandit/agent, as one file. All the numeric code is one part.
foreach(source IN LISTS portable_sources binding_sources probe_sources)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
  string(REGEX REPLACE "^(cpp/neuralbandit|cpp|tests)/([^/]+)/.*" "\\2" part ${path})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${part})
endforeach()
set_source_files_properties(${numeric_sources} PROPERTIES UNITY_GROUP numeric)

function(add_objects name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# Links the object libraries given. The linker keeps the first copy of an inline function, so name
# the numeric objects first.
function(add_module name)
  Python_add_library(${name} MODULE WITH_SOABI cpp/entry/variant.cpp)
  target_compile_definitions(${name} PRIVATE NEURALBANDIT_ENTRY=PyInit_${name})
  target_link_libraries(${name} PRIVATE ${ARGN} Threads::Threads)
  install(TARGETS ${name} LIBRARY DESTINATION neuralbandit/_core)
endfunction()

# These are not given Eigen's headers, so no type of theirs can depend on the vector width.
add_objects(portable ${portable_sources})
add_objects(bindings ${binding_sources})
target_link_libraries(bindings PRIVATE pybind11::module)
target_compile_options(bindings PRIVATE $<$<CONFIG:Release>:-O2>)  # they have no loops to vectorise

foreach(variant IN LISTS NEURALBANDIT_VARIANTS)
  if(NOT variant IN_LIST all_variants)
    message(FATAL_ERROR "Cannot build ${variant} on this platform; choose from ${all_variants}")
  endif()
  add_library(${variant} INTERFACE)
  target_compile_options(${variant} INTERFACE ${flags_${variant}})
  target_compile_definitions(${variant} INTERFACE EIGEN_MPL2_ONLY)
  target_link_libraries(${variant} INTERFACE Eigen3::Eigen)

  add_objects(numeric_${variant} ${numeric_sources})
  target_link_libraries(numeric_${variant} PRIVATE ${variant})
  add_module(_${variant} numeric_${variant} portable bindings)

  if(NEURALBANDIT_PROBES)
    add_objects(probes_${variant} ${probe_sources})
    target_link_libraries(probes_${variant} PRIVATE ${variant} pybind11::module)
    target_compile_options(probes_${variant} PRIVATE -O1)
    add_module(_probes_${variant} numeric_${variant} portable probes_${variant})
  endif()
endforeach()

Python_add_library(_cpu MODULE WITH_SOABI cpp/entry/cpu.cpp)
install(TARGETS _cpu LIBRARY DESTINATION neuralbandit/_core)
