#!/usr/bin/env bash
# With the ordinary libraries, the sanitizers report nothing in a correct program, and still report bugs.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need gcc clang

# Usage: reports TEXT [ARGUMENT]
reports() {
    timeout 120 ./bugs "${@:2}" 2>report && fail "$name: the bug went unnoticed"
    grep -q "$1" report || fail "$name: no report has \"$1\": $(cat report)"
}

for name in {gcc,clang}-{thread,address}-{so,a}; do
    IFS=- read -r compiler sanitizer suffix <<<"$name"
    compile=("$compiler" "${strict[@]}" -g -pthread -fsanitize="$sanitizer" -I "$prefix/include")
    link=("$prefix/lib/librt_ffi.$suffix" -ldl "-Wl,-rpath,$prefix/lib")
    "${compile[@]}" "$root/tests/c/handover.c" "${link[@]}" -o "$name"
    "${compile[@]}" "$here/bugs.c" "${link[@]}" -o bugs
    run "./$name"
    if [ "$sanitizer" = thread ]; then
        reports "Location is global 'total'" tasks
        reports "Location is global 'total'" jobs
    else
        reports heap-use-after-free
    fi
done
