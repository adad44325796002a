#!/usr/bin/env bash
# The library can be unloaded, loaded twice, forked, and linked beside another Rust static library.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need cc pkg-config rustc

compile=(cc "${strict[@]}" -pthread -I "$prefix/include")

# Two copies of the shared library, and two plugins that each contain the archive.
pkg_config --static rt-ffi
for copy in one two; do
    cp "$prefix/lib/librt_ffi.so" "$copy.so"
    cc -shared -u rt_runtime_new -o "$copy-plugin.so" -Wl,-Bstatic "${flags[@]}" -Wl,-Bdynamic
done
for kind in "" -plugin; do
    "${compile[@]}" "$here/loader.c" -ldl -o "loader$kind" \
        -DONE="\"./one$kind.so\"" -DTWO="\"./two$kind.so\""
done

pkg_config rt-ffi
"${compile[@]}" -shared -fPIC "$here/plugin.c" "${flags[@]}" -Wl,-rpath,"$prefix/lib" -o plugin.so
"${compile[@]}" -DHOST "$here/plugin.c" -ldl -o plugin-host
"${compile[@]}" "$here/forks.c" "${flags[@]}" -Wl,-rpath,"$prefix/lib" -o forks

rustc --edition 2024 --crate-type staticlib "$here/neighbour.rs"
archive=$prefix/lib/librt_ffi.a
"${compile[@]}" "$here/neighbours.c" "$archive" libneighbour.a -ldl -lm -o ours-first
"${compile[@]}" "$here/neighbours.c" libneighbour.a "$archive" -ldl -lm -o theirs-first

run ./loader ./loader-plugin ./plugin-host ./forks ./ours-first ./theirs-first
