cmake_minimum_required(VERSION 3.22)
project(ToyDevice LANGUAGES CXX)

if(NOT TARGET Trivet::trivet)
  find_package(Trivet 0.1 REQUIRED)
endif()
add_library(toy_device MODULE toy_device.cpp)
target_link_libraries(toy_device PRIVATE Trivet::trivet)
