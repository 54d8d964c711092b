# The package that find_package(Kopt) loads.

include(CMakePackageConfigHelpers)

install(TARGETS KoptC EXPORT Kopt INCLUDES DESTINATION include)
install(EXPORT Kopt NAMESPACE Kopt:: FILE KoptTargets.cmake DESTINATION lib/cmake/kopt)
install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ DESTINATION include
        FILES_MATCHING PATTERN "*.h" PATTERN "*.td" PATTERN "*.h.inc" PATTERN CMakeFiles EXCLUDE)
write_basic_package_version_file(KoptConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/KoptConfig.cmake ${PROJECT_BINARY_DIR}/KoptConfigVersion.cmake
        DESTINATION lib/cmake/kopt)
install(FILES python/kopt/lit.py DESTINATION share/kopt RENAME lit_kopt.py)
