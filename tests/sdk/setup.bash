#!/usr/bin/env bash
# Sourced by each check of the SDK. Installs rt in `$prefix`, inside an empty folder that becomes the
# working directory and is removed at the end. `$root` is the source tree.
# shellcheck disable=SC2034 # the checks use these variables
set -euo pipefail
shopt -s nullglob
root=$(cd "$(dirname "$0")/../.." && pwd)
here=$root/tests/sdk
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset MAKEFLAGS MFLAGS MAKELEVEL DESTDIR LIBDIR LD_LIBRARY_PATH

prefix="$scratch/a prefix"
make -s -C "$root" install PREFIX="$prefix" >/dev/null
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
strict=(-Wall -Wextra -Werror -pedantic)

need() { "$root/scripts/need" "$@"; }
run() { "$root/scripts/run-programs" "$@"; }

fail() {
    echo "error: $*" >&2
    exit 1
}

# Sets the array `flags` to what pkg-config gives for these arguments.
pkg_config() {
    local words
    words=$(pkg-config --cflags --libs "$@")
    # shellcheck disable=SC2162 # pkg-config escapes spaces with backslashes
    read -a flags <<<"$words"
}
