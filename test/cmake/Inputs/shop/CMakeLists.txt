# A project that has never heard of Weft, with the habits that get in a toolchain file's way.
cmake_minimum_required(VERSION 3.1)
project(shop C CXX ASM)
set(CMAKE_C_FLAGS "-O1 -Wall -Werror")

include(CheckCSourceCompiles)
check_c_source_compiles("
#if __has_attribute(weft_plugin_1)
#error The plugin is loaded.
#endif
int main(void) { return 0; }" CHECKS_ARE_PLAIN)
check_c_source_compiles("int main(void) { return FROM_USER_TOOLCHAIN; }" CHECKS_SEE_USER_TOOLCHAIN)

add_library(stock STATIC stock.c)
add_library(prices SHARED prices.c)
add_library(settings INTERFACE)
add_custom_target(nothing)
add_executable(shop main.cpp empty.S)
target_link_libraries(shop stock prices settings)
install(TARGETS shop stock prices EXPORT shop DESTINATION shop)
install(EXPORT shop DESTINATION shop)
set_target_properties(shop PROPERTIES INSTALL_RPATH "\$ORIGIN")
install(TARGETS settings EXPORT shop)
