cmake_minimum_required(VERSION 3.16)
project(gateway CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
# Members that an initialiser leaves out are zero, which is followby's default for each.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

find_package(followby 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_custom_command(
  OUTPUT rules.image
  COMMAND "${followby_COMMAND}" compile "${CMAKE_CURRENT_SOURCE_DIR}/rules.epl" -o rules.image
  DEPENDS rules.epl "${followby_COMMAND}")
add_custom_target(image ALL DEPENDS rules.image)

add_executable(gateway gateway.cpp risk.cpp)
target_link_libraries(gateway followby::runtime_static Threads::Threads)

add_executable(audit audit.cpp risk.cpp)
target_link_libraries(audit followby::runtime Threads::Threads)
