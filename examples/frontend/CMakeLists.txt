# A frontend that builds against an installed kopt:
#   cmake -S . -B build -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build build --target check
cmake_minimum_required(VERSION 3.24)
project(Toy LANGUAGES CXX)

find_package(Kopt 0.1 REQUIRED)

add_executable(toyc toyc.cpp)
target_link_libraries(toyc PRIVATE Kopt::Kopt)

configure_file(test/lit.site.cfg.py.in test/lit.site.cfg.py @ONLY)
add_custom_target(check COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -v ${PROJECT_BINARY_DIR}/test DEPENDS toyc)
