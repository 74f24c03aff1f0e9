cmake_minimum_required(VERSION 3.22)
project(TrainSpirals LANGUAGES CXX)

if(NOT TARGET Trivet::trivet)
  find_package(Trivet 0.1 REQUIRED)
endif()
add_executable(train_spirals train_spirals.cpp)
target_link_libraries(train_spirals PRIVATE Trivet::trivet)
add_test(NAME train_spirals COMMAND train_spirals)
