#!/usr/bin/env bash
# Both libraries export exactly the functions that the header declares.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need gcc nm readelf

gcc -fsyntax-only -aux-info prototypes -x c "$prefix/include/rt.h"
sed -n 's|^/\* .*/rt\.h:.* extern [^(]*\b\(\w\+\) (.*|\1|p' prototypes | sort >declared
grep -qx rt_spawn declared || fail "found no declarations in rt.h"

nm --dynamic --defined-only --format=just-symbols "$prefix/lib/librt_ffi.so" | sort >shared
nm --extern-only --defined-only --format=just-symbols "$prefix/lib/librt_ffi.a" | sort >static
for library in shared static; do
    diff -u declared $library || fail "the $library library does not export what rt.h declares"
done
! grep -v '^rt_' declared || fail "these names lack the prefix"
! grep -xE 'rt_task_(spawn|join|sleep)' declared || fail "Xenomai owns these names"

readelf --dynamic "$prefix/lib/librt_ffi.so" >dynamic
grep -qE 'SONAME.*\[librt_ffi\.so\.[0-9]+\]' dynamic || fail "the shared library has no SONAME"
grep -q NODELETE dynamic || fail "the shared library can be unloaded"
echo "ok     $(wc -l <declared) functions, declared and exported"
