// The shape of the workloads that more than one program has. Those that stand beside a Rust row have its sizes.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "meter.hpp"

// What `n` numbered tasks or messages must add up to.
constexpr std::uint64_t sum_below(std::uint64_t n) { return n * (n - 1) / 2; }

constexpr std::uint64_t yields_per_task = 300, replacements = 20'000;
constexpr std::uint64_t channel_capacity = 64, thread_channel_capacity = 1024;
constexpr std::uint64_t echoes_per_connection = 50, echo_bytes = 64, large_echo_bytes = 16 << 10;
// Room to spare tells a library that the socket is drained.
constexpr std::uint64_t echo_room = 2 * large_echo_bytes;

constexpr std::uint64_t sleep_milliseconds(std::uint64_t task) { return 1 + task % 4; }
constexpr std::uint64_t turns_for(std::uint64_t tasks) { return std::max<std::uint64_t>(4096 / tasks, 32); }
constexpr std::uint64_t permits_for(std::uint64_t tasks) { return std::max<std::uint64_t>(tasks / 10, 4); }
constexpr std::uint64_t tasks_for_window(std::uint64_t window) { return std::max<std::uint64_t>(8 * window, 2000); }

// Boost's stacks are given the size that rt's have by default.
constexpr std::size_t fiber_stack_bytes = 256 << 10;
constexpr std::uint64_t round_trips_per_pair = 2000;

using Page = std::array<std::uint64_t, 512>;

inline Page page_of(std::uint64_t number) {
    Page page;
    return page.fill(number), page;
}

// Counts `sent` up to `count`. After each step it calls `wake`, and waits for `seen` to follow.
inline void in_lockstep(std::uint64_t count, std::atomic<std::uint64_t> &sent, std::atomic<std::uint64_t> &seen,
                        auto wake) {
    while (sent < count) {
        sent++, wake();
        while (seen != sent) std::this_thread::yield();
    }
}

// Both ends of `count` connections, each pair side by side.
inline std::vector<int> socket_pairs(std::uint64_t count) {
    std::vector<int> ends(2 * count);
    for (std::uint64_t i = 0; i < count; i++) CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, &ends[2 * i]) == 0);
    return ends;
}

inline void send_byte(int end) { CHECK(send(end, "*", 1, 0) == 1); }

// Takes the byte that has come, and returns it unless it is the last.
inline void pass_byte(int end, bool last) {
    char byte;
    CHECK(recv(end, &byte, 1, 0) == 1 && byte == '*');
    if (!last) send_byte(end);
}
