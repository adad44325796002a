#!/usr/bin/env bash
# `make install` takes a relative or an awkward prefix, DESTDIR and LIBDIR, and can be repeated.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need cc pkg-config

install_with() { make -s -C "$root" install CARGO=false "$@"; }

# Builds and runs a program against the libraries in a folder.
try() {
    PKG_CONFIG_PATH=$1/pkgconfig pkg_config rt-ffi
    cc "$here/first.c" -o first "${flags[@]}"
    LD_LIBRARY_PATH=$1 run ./first
}

install_with PREFIX="$prefix"
try "$prefix/lib"

install_with PREFIX="$(realpath -m --relative-to="$root" relative)"
try "$scratch/relative/lib"

install_with PREFIX="$scratch/it's #1 & more/"
try "$scratch/it's #1 & more/lib"

install_with PREFIX="$scratch/final" LIBDIR=lib/arch DESTDIR="$scratch/the stage"
[ ! -e final ] || fail "DESTDIR was ignored"
! grep -r 'the stage' 'the stage' || fail "DESTDIR is in the installed files"
mv "the stage$scratch/final" final
try "$scratch/final/lib/arch"
