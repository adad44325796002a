#!/usr/bin/env bash
# A CMake project finds rt in a prefix that has been moved, or fetches it from a git URL.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need cmake git

# Usage: try BUILD-FOLDER CMAKE-FLAG...
try() {
    { cmake -S "$here/cmake" -B "$@" && cmake --build "$1"; } >log 2>&1 || fail "$(cat log)"
    run "$1/shared" "$1/static"
}

mv "$prefix" "moved prefix"
try found -DCMAKE_PREFIX_PATH="$scratch/moved prefix"

# The repository holds the working tree as it is, committed or not.
git init --quiet --bare --initial-branch main rt.git
git=(git --git-dir rt.git --work-tree "$root" -c user.name=test -c user.email=test@example.invalid)
"${git[@]}" add --all
"${git[@]}" commit --quiet --no-gpg-sign --message snapshot
try "fetched build" -DREPOSITORY="file://$scratch/rt.git"
