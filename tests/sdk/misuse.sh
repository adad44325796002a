#!/usr/bin/env bash
# What rt.hpp cannot do safely does not compile, and the message says what to do.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need g++ clang++

# Usage: refused MESSAGE STATEMENT
refused() {
    echo "rt::task<> f(std::string text, rt::sender<std::function<void()>> jobs, rt::tcp_stream stream) { $2; }" >misuse.cpp
    ! g++ -std=c++20 -fsyntax-only -I "$prefix/include" -include rt.hpp misuse.cpp 2>errors ||
        fail "this compiled: $2"
    grep -q "static assertion failed.*$1" errors || fail "$(cat errors)"
    echo "ok     refused: $2"
}

# Usage: warned COMPILER STATEMENT...
warned() {
    local compiler=$1
    shift
    printf '%s;\n' 'rt::task<> f(rt::mutex mutex, rt::semaphore permits, rt::tcp_stream stream) { co_await rt::yield()' \
        "$@" '}' >misuse.cpp
    "$compiler" -std=c++20 -fsyntax-only -I "$prefix/include" -include rt.hpp misuse.cpp 2>errors || fail "$(cat errors)"
    local line=1
    for statement; do
        grep -q "^misuse.cpp:$((++line)):.*warning.*nodiscard" errors || fail "no warning for: $statement"
        echo "ok     warned: $statement"
    done
}

discarded=('mutex.lock()' 'mutex.lock().wait()' 'mutex.try_lock()' 'permits.try_acquire()' 'stream.write_all("x")'
    'rt::sleep_for(std::chrono::seconds(1))' 'rt::timeout(std::chrono::seconds(1), rt::yield())'
    'rt::when_all(std::vector<rt::timer>())' 'rt::with_scope([mutex](rt::scope &) {})' 'rt::as_result([] {})')
warned g++ "${discarded[@]}"
# GCC 12 never warns of an object that a co_await gives.
warned clang++ "${discarded[@]}" 'co_await mutex.lock()' 'co_await permits.acquire()' 'co_await rt::as_result(rt::yield())'

refused 'name the buffer' 'co_await stream.read(std::vector<char>(9))'
refused 'only an rt::future' 'co_await std::suspend_always()'
refused 'use rt::spawn' 'co_await rt::spawn_blocking([]() -> rt::task<> { co_return; })'
if [ "$(g++ -dumpversion | cut -d. -f1)" -lt 13 ]; then
    refused 'two statements' 'co_await rt::spawn_blocking([text] {})'
    refused 'two statements' 'co_await rt::timeout(std::chrono::seconds(1), rt::spawn([text] {}))'
    refused 'two statements' 'co_await rt::with_scope([text](rt::scope &) {})'
    refused 'two statements' 'co_await jobs.send([text] {})'
    refused 'two statements' 'struct S { std::string s; }; co_await rt::channel<S>(1).first.send({text})'
fi
