// oneTBB's task_group. The calling thread is one of its threads.
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <vector>

#include "shapes.hpp"

template <class Round> static double in_arena(const Run &run, Round round) {
    return tbb::task_arena(int(run.threads())).execute([&] { return measure(run, round); });
}

static double batch(const Run &run) {
    std::vector<std::uint64_t> results(run.size);
    return in_arena(run, [&] {
        tbb::task_group group;
        for (std::uint64_t i = 0; i < run.size; i++) group.run([&results, i] { results[i] = i; });
        group.wait();
        for (std::uint64_t i = 0; i < run.size; i++) CHECK(std::exchange(results[i], 0) == i);
        return run.size;
    });
}

static std::uint64_t sum(std::uint64_t from, std::uint64_t to) {
    if (to - from == 1) return from;
    std::uint64_t middle = (from + to) / 2, left = 0, right = 0;
    tbb::task_group group;
    group.run([&] { left = sum(from, middle); });
    group.run([&] { right = sum(middle, to); });
    group.wait();
    return left + right;
}

static double tree(const Run &run) {
    return in_arena(run, [&] {
        CHECK(sum(0, run.size) == sum_below(run.size));
        return 2 * run.size - 1;
    });
}

int main(int count, char **arguments) { return run_workload(count, arguments, {{"batch", batch}, {"tree", tree}}); }
