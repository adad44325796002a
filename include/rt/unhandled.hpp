// Exceptions that nobody takes.
#pragma once

#include <atomic>
#include <cstdio>
#include <exception>

#include "error.hpp"

namespace rt {

/// Receives an exception that ended a task and that nobody took. It runs on any thread, perhaps on
/// several at once, and must neither block nor throw.
using unhandled_exception_handler = void (*)(std::exception_ptr);

namespace detail {

// One for all of a program's libraries: see `lingering_tasks`.
[[gnu::weak, gnu::visibility("default")]] constinit std::atomic<unhandled_exception_handler> unhandled_handler{};

// Passes over null, and over a cancellation or a shutdown, which somebody asked for.
[[gnu::noinline]] inline void report_unhandled(const std::exception_ptr &exception) noexcept {
    if (!exception) return;
    auto report = [&](const char *what) {
        if (auto handler = unhandled_handler.load()) handler(exception);
        else std::fprintf(stderr, "rt: a task ended with an exception that nobody took: %s\n", what);
    };
    try {
        std::rethrow_exception(exception);
    } catch (const error &failure) {
        if (failure.status() != RT_E_CANCELLED && failure.status() != RT_E_SHUTDOWN) report(failure.what());
    } catch (const std::exception &failure) {
        report(failure.what());
    } catch (...) {
        report("it is not a std::exception");
    }
}

} // namespace detail

/// Sets the handler for the whole process, and gives the one before. Null, the default, prints a line on stderr.
inline unhandled_exception_handler set_unhandled_exception_handler(unhandled_exception_handler handler) noexcept {
    return detail::unhandled_handler.exchange(handler);
}

} // namespace rt
