#!/usr/bin/env bash
# What rt.hpp cannot do safely does not compile, and the message says what to do.
# shellcheck source=tests/sdk/setup.bash
. "$(dirname "$0")/setup.bash"
need g++

# Usage: refused MESSAGE STATEMENT
refused() {
    echo "rt::task<> f(std::string text, rt::sender<std::function<void()>> jobs) { $2; }" >misuse.cpp
    ! g++ -std=c++20 -fsyntax-only -I "$prefix/include" -include rt.hpp misuse.cpp 2>errors ||
        fail "this compiled: $2"
    grep -q "static assertion failed.*$1" errors || fail "$(cat errors)"
    echo "ok     refused: $2"
}

refused 'only an rt::future' 'co_await std::suspend_always()'
refused 'use rt::spawn' 'co_await rt::spawn_blocking([]() -> rt::task<> { co_return; })'
if [ "$(g++ -dumpversion | cut -d. -f1)" -lt 13 ]; then
    refused 'two statements' 'co_await rt::spawn_blocking([text] {})'
    refused 'two statements' 'co_await rt::timeout(std::chrono::seconds(1), rt::spawn([text] {}))'
    refused 'two statements' 'co_await jobs.send([text] {})'
    refused 'two statements' 'struct S { std::string s; }; co_await rt::channel<S>(1).first.send({text})'
fi
