// What the C++ tests share. Each program lists its tests in `main`.
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <rt.hpp>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

inline void check_at(bool holds, const char *what, const char *file, int line) {
    if (holds) return;
    std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    std::abort();
}

#define CHECK(...) check_at(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

// Checks that a statement throws an `Exception`, named `e`, for which `condition` holds.
#define CHECK_THROWS(statement, Exception, condition) \
    try {                                             \
        statement;                                    \
        CHECK(!"it throws " #Exception);              \
    } catch ([[maybe_unused]] const Exception &e) {   \
        CHECK(condition);                             \
    }

// A move-only value whose live instances are counted.
struct Tracked {
    static inline std::atomic<long> alive = 0;

    explicit Tracked(int number = 0) : number(std::make_unique<int>(number)) { alive++; }
    Tracked(Tracked &&other) noexcept : number(std::move(other.number)) {}
    Tracked &operator=(Tracked &&other) noexcept { return number.swap(other.number), *this; }
    ~Tracked() { alive -= number != nullptr; }

    bool operator==(int other) const { return number && *number == other; }

    std::unique_ptr<int> number;
};

inline rt::timer never() { return rt::sleep_for(std::chrono::hours::max()); }

// Signals that it has started, and waits for ever with a local alive.
inline rt::task<> park(rt::cancellation_token started) {
    Tracked local;
    started.cancel();
    co_await never();
}

// Runs a test on each kind of runtime, and checks that it leaves nothing alive.
inline void run_test(const char *name, auto test) {
    for (unsigned workers : {0u, 1u, 3u}) {
        std::fprintf(stderr, "%s, on %u workers\n", name, workers);
        rt::options options;
        options.current_thread = workers == 0;
        options.worker_threads = workers;
        {
            rt::runtime runtime(options);
            if constexpr (std::invocable<decltype(test)>) runtime.block_on(test);
            else test(runtime);
        }
        CHECK(Tracked::alive == 0);
    }
}

#define RUN(test) run_test(#test, test)
