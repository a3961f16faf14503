# add_subdirectory(isofold), then target_link_libraries(app PRIVATE isofold).
cmake_minimum_required(VERSION 3.13)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(isofold LANGUAGES C)
endif()

# An interface library, so that the model is compiled with the flags of the program that uses it.
add_library(isofold INTERFACE)
target_include_directories(isofold INTERFACE "${CMAKE_CURRENT_LIST_DIR}/src")
target_sources(isofold INTERFACE "${CMAKE_CURRENT_LIST_DIR}/src/isofold_model.c")
target_link_libraries(isofold INTERFACE "${CMAKE_CURRENT_LIST_DIR}/@LIBRARY_PATH@" @SYSTEM_LIBRARIES@)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_executable(isofold_example examples/csv/main.c)
  target_link_libraries(isofold_example PRIVATE isofold)
endif()
