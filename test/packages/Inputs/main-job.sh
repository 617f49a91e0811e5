#!/usr/bin/env bash
# main-job.sh SOURCE builds the example server and finds its slow call, in a new folder, with the
# tools that are on the PATH: once with the wrapper, and once with CMake.
set -euo pipefail
cd "$(mktemp -d)"

find_slow_call() {
  tracectl record -- "$1"
  tracectl slowest -e handle -n 100 | grep 'Store::lookup(key="report:emea"'
}

weft-c++ -O2 "$1" -o server
find_slow_call ./server

cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.19)
project(server CXX)
add_executable(server "$1")
END
prefix=$(dirname "$(dirname "$(realpath "$(command -v weft-cc)")")")
cmake -B build -DCMAKE_BUILD_TYPE=Release --toolchain "$prefix/lib/cmake/Weft/toolchain.cmake" >/dev/null
cmake --build build >/dev/null
find_slow_call build/server
