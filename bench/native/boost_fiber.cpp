// Boost.Fiber. The calling thread is one of its threads, and each workload runs in its main fiber.
#include <boost/fiber/all.hpp>
#include <vector>

#include "shapes.hpp"

namespace fibers = boost::fibers;

// Boost's pooled_fixedsize_stack is not thread-safe, and a stolen fiber frees its stack on another
// thread. So this is the same pool behind a spin lock, which one thread does without.
class Stacks {
public:
    static inline bool shared;

    boost::context::stack_context allocate() { return lock(), unlock(pool_.allocate()); }
    void deallocate(boost::context::stack_context &stack) { lock(), pool_.deallocate(stack), unlock(stack); }

private:
    static void lock() { if (shared) lock_.lock(); }
    static boost::context::stack_context unlock(boost::context::stack_context stack) {
        if (shared) lock_.unlock();
        return stack;
    }

    static inline fibers::detail::spinlock lock_;
    static inline fibers::pooled_fixedsize_stack pool_{fiber_stack_bytes, 32, 1024};
};

template <class Body> static fibers::fiber start(Body body) { return {std::allocator_arg, Stacks(), body}; }

// Work stealing needs a second thread to steal from.
template <class Body> static double on_threads(const Run &run, Body body) {
    if (run.threads() == 1) return body();
    Stacks::shared = true;
    fibers::barrier end(run.threads());
    std::vector<std::jthread> threads;
    auto take_part = [&] { fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(run.threads()); };
    for (unsigned i = 1; i < run.threads(); i++) threads.emplace_back([&] { take_part(), end.wait(); });
    take_part();
    double cost = body();
    end.wait();
    return cost;
}

// The cost of starting `run.size` fibers, each of which returns its number, and joining them.
template <class Body> static double batches(const Run &run, std::uint64_t operations_each, Body body) {
    std::vector<fibers::fiber> tasks(run.size);
    std::vector<std::uint64_t> results(run.size);
    return on_threads(run, [&] {
        return measure(run, [&] {
            for (std::uint64_t i = 0; i < run.size; i++) tasks[i] = start([&, i] { body(), results[i] = i; });
            for (std::uint64_t i = 0; i < run.size; i++) tasks[i].join(), CHECK(std::exchange(results[i], 0) == i);
            return run.size * operations_each;
        });
    });
}

static double spawn(const Run &run) { return batches(run, 1, [] {}); }

static double spawn_waiting(const Run &run) { return batches(run, 1, [] { boost::this_fiber::yield(); }); }

static double one_at_a_time(const Run &run) {
    return on_threads(run, [&] {
        return measure(run, [&] {
            for (std::uint64_t i = 0, result = 0; i < run.size; i++) start([&] { result = i; }).join(), CHECK(result == i);
            return run.size;
        });
    });
}

static double yield(const Run &run) {
    return batches(run, yields_per_task, [] {
        for (std::uint64_t i = 0; i < yields_per_task; i++) boost::this_fiber::yield();
    });
}

static double round_trip(const Run &run) {
    return batches(run, round_trips_per_pair, [] {
        // A buffered channel holds one less than its size.
        fibers::buffered_channel<std::uint64_t> there(2), back(2);
        fibers::fiber echo = start([&] {
            for (std::uint64_t i = 0; i < round_trips_per_pair; i++) back.push(there.value_pop());
        });
        for (std::uint64_t i = 0; i < round_trips_per_pair; i++) there.push(i), CHECK(back.value_pop() == i);
        echo.join();
    });
}

// The bytes for each fiber that waits at a barrier. These stacks have no guards.
static double waiting(const Run &run) {
    return on_threads(run, [&] {
        std::vector<fibers::fiber> tasks(run.size);
        fibers::barrier gate(run.size + 1);
        std::atomic<std::uint64_t> started = 0;
        double before = memory_in_use();
        for (fibers::fiber &task : tasks) task = start([&] { started++, gate.wait(); });
        while (started < run.size) boost::this_fiber::yield();
        double bytes = memory_in_use() - before;
        gate.wait();
        for (fibers::fiber &task : tasks) task.join();
        return bytes / double(run.size);
    });
}

int main(int count, char **arguments) {
    return run_workload(count, arguments, {
        {"spawn", spawn},
        {"spawn_waiting", spawn_waiting},
        {"one_at_a_time", one_at_a_time},
        {"yield", yield},
        {"round_trip", round_trip},
        {"waiting", waiting},
    });
}
