#!/usr/bin/env bash
# The manual's programs build and run: those in C with pkg-config, and those in C++ with the CMake
# project in docs/install.md.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need awk cc cmake pkg-config

# Usage: extract LANGUAGE PAGE... Writes the pages' blocks to 1.LANGUAGE, 2.LANGUAGE and so on.
extract() {
    awk -v language="$1" '/^```/ { file = $0 == "```" language ? ++n "." language : ""; next }
                          file { print >file }' "${@:2}"
}

pages=("$root"/*.md "$root"/docs/*.md "$root/rt-ffi/README.md")
extract cmake "$root/docs/install.md"
extract c "${pages[@]}"
extract cpp "${pages[@]}"
mkdir programs

pkg_config rt-ffi
for source in [0-9]*.c; do
    cc "${strict[@]}" "$source" -o "programs/$source.out" "${flags[@]}" -Wl,-rpath,"$prefix/lib"
done

cp 1.cmake CMakeLists.txt
for source in [0-9]*.cpp; do
    cp "$source" main.cpp
    cmake -S . -B build -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_FLAGS="${strict[*]}" >/dev/null
    cmake --build build --clean-first >/dev/null
    cp build/app "programs/$source.out"
done
run programs/*
