# Keeps setmaxnreg in a project that needs relocatable device code elsewhere.
cmake_minimum_required(VERSION 3.24)
project(Rdc LANGUAGES CUDA)

set(CMAKE_CUDA_ARCHITECTURES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The PTX goes in too, so that `kopt check` can compare the machine code with it.
add_compile_options("-gencode=arch=compute_90a,code=[sm_90a,compute_90a]")
add_link_options("$<DEVICE_LINK:-arch=sm_90a>")

# Files whose kernels use setmaxnreg are compiled as whole programs, without -rdc.
add_library(whole_program OBJECT roles.cu)

add_library(project SHARED caller.cu callee.cu $<TARGET_OBJECTS:whole_program>)
set_target_properties(project PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
