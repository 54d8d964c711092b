configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

find_package(GTest REQUIRED)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(kopt-unit-tests EXCLUDE_FROM_ALL ${unit_sources})
target_link_libraries(kopt-unit-tests PRIVATE KoptCompiler GTest::gtest_main)
kopt_precompile(kopt-unit-tests PRIVATE <gtest/gtest.h>)
kopt_link_static(kopt-unit-tests)
add_test(NAME unit COMMAND kopt-unit-tests)

add_executable(kopt-c-test EXCLUDE_FROM_ALL capi/CApiTest.c)
target_link_libraries(kopt-c-test PRIVATE KoptC)
add_test(NAME c-api COMMAND kopt-c-test)

add_custom_target(tests DEPENDS kopt-unit-tests kopt-c-test)
