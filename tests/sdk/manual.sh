#!/usr/bin/env bash
# The programs in docs/cpp.md build with the CMake project in docs/install.md, and run.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need cmake awk

# Usage: extract LANGUAGE PAGE. Writes that page's blocks to 1.LANGUAGE, 2.LANGUAGE and so on.
extract() {
    awk -v language="$1" '/^```/ { file = $0 == "```" language ? ++n "." language : ""; next }
                          file { print >file }' "$root/docs/$2"
}

extract cmake install.md
extract cpp cpp.md
cp 1.cmake CMakeLists.txt
mkdir programs
for source in [0-9]*.cpp; do
    cp "$source" main.cpp
    cmake -S . -B build -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_FLAGS="${strict[*]}" >/dev/null
    cmake --build build --clean-first >/dev/null
    cp build/app "programs/${source%.cpp}"
done
run programs/*
