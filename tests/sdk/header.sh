#!/usr/bin/env bash
# The headers compile without warnings, before and after those that own some `rt_` and `RT_` names.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need gcc g++ clang clang++ uv.h

# Usage: check HEADER COMPILER FLAG...
check() {
    local ours=$1 others=(net/route.h link.h dlfcn.h signal.h uv.h)
    shift
    printf '#include <%s>\n' "$ours" "${others[@]}" "$ours" >first
    printf '#include <%s>\n' "${others[@]}" "$ours" >last
    # Only ours is seen through -I, so it gets the warnings that system headers are spared.
    "$@" "${strict[@]}" -Wshadow -Wconversion -Wundef -D_GNU_SOURCE -I "$prefix/include" \
        -fsyntax-only first last
    echo "ok     $ours with $*"
}

for compiler in gcc clang; do
    check rt.h $compiler -x c -std=c99 -Wstrict-prototypes
    check rt.h $compiler -x c -std=c2x
    check rt.h $compiler -x c++ -std=c++11
done
check rt.hpp g++ -x c++ -std=c++20
check rt.hpp clang++ -x c++ -std=c++20
