// The command line and the meters that every program here shares. They follow the Rust harness.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <initializer_list>
#include <string_view>
#include <utility>

#define CHECK(condition) \
    ((condition) ? void() : (std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), std::abort()))

struct Run {
    unsigned workers; // 0 is the calling thread alone
    std::uint64_t size;
    double nanoseconds;

    unsigned threads() const { return workers ? workers : 1; }
};

// Repeats a round of work, first to warm up and then to measure it:
//
//     Meter meter(run);
//     while (meter.again(round())) {}
//     return meter.cost();
class Meter {
public:
    explicit Meter(const Run &run, clockid_t clock = CLOCK_MONOTONIC) : time_(run.nanoseconds), clock_(clock) {}

    // Counts a round of this many operations, and says whether another is wanted.
    bool again(std::uint64_t operations) {
        operations_ += operations;
        double elapsed = read(CLOCK_MONOTONIC) - start_;
        if (!warm_ && elapsed >= time_ / 5) {
            warm_ = true, operations_ = 0, start_ += elapsed, before_ = read(clock_);
            return true;
        }
        after_ = read(clock_);
        return elapsed < time_;
    }

    // Nanoseconds per operation.
    double cost() const { return (after_ - before_) / double(operations_); }

private:
    static double read(clockid_t clock) {
        timespec now;
        clock_gettime(clock, &now);
        return double(now.tv_sec) * 1e9 + double(now.tv_nsec);
    }

    double time_;
    clockid_t clock_;
    double start_ = read(CLOCK_MONOTONIC), before_ = 0, after_ = 0;
    std::uint64_t operations_ = 0;
    bool warm_ = false;
};

// The cost of `round()`, which returns how many operations it did.
template <class Round> double measure(const Run &run, Round round, clockid_t clock = CLOCK_MONOTONIC) {
    Meter meter(run, clock);
    while (meter.again(round())) {}
    return meter.cost();
}

// The process's resident memory and its page tables, in bytes.
inline double memory_in_use() {
    std::FILE *status = std::fopen("/proc/self/status", "r");
    CHECK(status);
    double total = 0, kib;
    for (char line[256]; std::fgets(line, sizeof line, status);) {
        if (std::sscanf(line, "VmRSS: %lf", &kib) == 1 || std::sscanf(line, "VmPTE: %lf", &kib) == 1) total += kib;
    }
    std::fclose(status);
    return total * 1024;
}

using Workloads = std::initializer_list<std::pair<std::string_view, double (*)(const Run &)>>;

inline int run_workload(int count, char **arguments, Workloads workloads) {
    for (auto [name, workload] : workloads) {
        if (count != 5 || name != arguments[1]) continue;
        auto number = [&](int i) { return std::strtoull(arguments[i], nullptr, 10); };
        alarm(15 + unsigned(number(4) / 500)); // a hang is a failure
        std::printf("%f\n", workload({unsigned(number(2)), number(3), double(number(4)) * 1e6}));
        return 0;
    }
    std::fprintf(stderr, "usage: %s WORKLOAD WORKERS SIZE MILLISECONDS\nworkloads:", arguments[0]);
    for (auto workload : workloads) std::fprintf(stderr, " %s", workload.first.data());
    std::fprintf(stderr, "\n");
    return 2;
}
