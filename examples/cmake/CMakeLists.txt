# cmake -S examples/cmake -B build && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(mapal_example LANGUAGES C CXX)

find_package(CUDAToolkit REQUIRED)
find_program(MAPALC mapalc REQUIRED)

# Makes a library target NAME, with the header NAME.h, from NAME.mapal.
# Further arguments go to `mapalc compile`, as in: add_mapal_library(layer --arch sm_90)
function(add_mapal_library name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.mapal)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/${name}.h)
  set(archive ${CMAKE_CURRENT_BINARY_DIR}/lib${name}.a)
  set(compile ${CMAKE_COMMAND} -E env NVCC=${CUDAToolkit_NVCC_EXECUTABLE} ${MAPALC} compile)
  add_custom_command(
    OUTPUT ${header} ${archive}
    COMMAND ${compile} ${source} ${ARGN} --emit header -o ${header}
    COMMAND ${compile} ${source} ${ARGN} --emit lib -o ${archive}
    DEPENDS ${source}
    VERBATIM)
  add_custom_target(${name}_files DEPENDS ${header} ${archive})
  add_library(${name} STATIC IMPORTED GLOBAL)
  add_dependencies(${name} ${name}_files)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${archive}
    IMPORTED_LINK_INTERFACE_LANGUAGES CXX
    INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}
    INTERFACE_LINK_LIBRARIES CUDA::cudart_static)
endfunction()

add_mapal_library(layer)

add_executable(lookup lookup.c)
target_link_libraries(lookup PRIVATE layer)

if(TARGET CUDA::cublas)
  add_executable(dense dense.cpp)
  target_compile_features(dense PRIVATE cxx_std_17)
  target_link_libraries(dense PRIVATE layer CUDA::cublas)
else()
  message(STATUS "cuBLAS was not found, so `dense` will not be built")
endif()
