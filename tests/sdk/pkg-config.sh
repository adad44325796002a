#!/usr/bin/env bash
# One program builds as C and as C++ with only pkg-config's flags, shared and static, and is clean
# under valgrind. So do the examples.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need cc c++ pkg-config valgrind uv.h curl/curl.h openssl/ssl.h

for language in c c++; do
    compile=("${language/%c/cc}" "${strict[@]}" -x "$language" "$here/first.c")
    pkg_config rt-ffi
    "${compile[@]}" -o "$language-shared" "${flags[@]}"
    pkg_config --static rt-ffi
    "${compile[@]}" -o "$language-static" -Wl,-Bstatic "${flags[@]}" -Wl,-Bdynamic
done
LD_LIBRARY_PATH=$prefix/lib CHECKER=valgrind run ./*-shared
CHECKER=valgrind run ./*-static

cc "$here/first.c" -static -o without-a-loader "${flags[@]}"
run ./without-a-loader

mkdir examples
pkg_config rt-ffi libuv libcurl openssl
for source in "$root"/examples/c/*.c; do
    cc "${strict[@]}" "$source" -o "examples/${source##*/}.out" "${flags[@]}"
done
for source in "$root"/examples/cpp/*.cpp; do
    c++ -std=c++20 "${strict[@]}" "$source" -o "examples/${source##*/}.out" "${flags[@]}"
done
rm examples/proxy.* # They take arguments, and `make test-proxies` runs them.
LD_LIBRARY_PATH=$prefix/lib run examples/*
