#!/usr/bin/env bash
# fetch-content.sh WORK does the main job in a project that fetches the checkout's last commit.
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
project=$(realpath -m "$1")/fetching
rm -rf "$project"
mkdir -p "$project"
cd "$project"

cp "$checkout/examples/server/server.cpp" .
cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.25)
project(server CXX)
include(FetchContent)
FetchContent_Declare(Weft GIT_REPOSITORY "file://$checkout"
  GIT_TAG $(git -C "$checkout" rev-parse HEAD))
FetchContent_MakeAvailable(Weft)

add_executable(server server.cpp)
weft_instrument(server PROVIDER shop)
install(TARGETS server)
add_custom_target(record COMMAND Weft::tracectl record -- \$<TARGET_FILE:server>)
END
CXX=clang++-19 cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release >/dev/null
cmake --build build --target record
tracectl=build/_deps/weft-build/bin/tracectl
$tracectl slowest build/weft.trace -e shop:handle:* -n 100 | grep 'Store::lookup(key="report:emea"'

# What is installed does not need the build folder.
cmake --install build --prefix installed >/dev/null
cp $tracectl installed/bin
rm -rf build
installed/bin/tracectl record -- installed/bin/server
installed/bin/tracectl report | grep Store::lookup
