add_executable(train_spirals train_spirals.cpp)
target_link_libraries(train_spirals PRIVATE trivet)
add_test(NAME train_spirals COMMAND train_spirals)
