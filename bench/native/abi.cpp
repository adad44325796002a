// rt through rt.h. With CORE_ONLY, it links to Tokio behind the same calls.
#include <rt.h>

#include <atomic>
#include <vector>

#include "meter.hpp"

static rt_runtime *runtime;

static void *to_pointer(std::uint64_t number) { return reinterpret_cast<void *>(number); }
static std::uint64_t to_number(void *pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

using Spawn = decltype(&rt_spawn);

static rt_task *start(const rt_task_vtable &vtable, void *state, Spawn spawn = rt_spawn) {
    rt_task *task;
    CHECK(spawn(runtime, &vtable, state, &task) == RT_OK);
    return task;
}

static std::uint64_t join(rt_task *task) {
    void *value;
    CHECK(rt_join(task, RT_FOREVER, &value) == RT_OK);
    rt_task_free(task);
    return to_number(value);
}

// Adds the task's value to `total` and frees it, if it has ended.
static bool collect(rt_task *task, rt_context *cx, std::uint64_t &total) {
    void *value;
    rt_status status = rt_join_poll(task, cx, &value);
    if (status == RT_PENDING) return false;
    CHECK(status == RT_OK);
    rt_task_free(task);
    total += to_number(value);
    return true;
}

// The vtable of a state that has a `poll` method.
template <class State>
constexpr rt_task_vtable vtable_of = {
    [](void *state, rt_context *cx, void **value) { return static_cast<State *>(state)->poll(cx, value); },
    nullptr, nullptr};

constexpr rt_task_vtable identity = {[](void *state, rt_context *, void **value) { return *value = state, RT_OK; },
                                     nullptr, nullptr};

template <class Round>
static double on_runtime(const Run &run, Round round, clockid_t clock = CLOCK_MONOTONIC) {
    rt_options options{};
    options.size = sizeof options;
    options.flavor = run.workers ? RT_FLAVOR_MULTI_THREAD : RT_FLAVOR_CURRENT_THREAD;
    options.worker_threads = run.workers;
    options.max_blocking_threads = run.threads();
    CHECK(rt_runtime_new(&options, &runtime) == RT_OK);
    double cost = measure(run, round, clock);
    rt_runtime_free(runtime);
    return cost;
}

template <Spawn spawn> static double batch(const Run &run) {
    std::vector<rt_task *> tasks(run.size);
    return on_runtime(run, [&] {
        for (std::uint64_t i = 0; i < run.size; i++) tasks[i] = start(identity, to_pointer(i), spawn);
        for (std::uint64_t i = 0; i < run.size; i++) CHECK(join(tasks[i]) == i);
        return run.size;
    });
}

template <Spawn spawn> static double one_at_a_time(const Run &run) {
    return on_runtime(run, [&] {
        for (std::uint64_t i = 0; i < run.size; i++) CHECK(join(start(identity, to_pointer(i), spawn)) == i);
        return run.size;
    });
}

// Spawns and joins batches from inside a task.
struct Batches {
    std::vector<rt_task *> tasks;
    std::uint64_t left, joined = 0, total = 0;

    rt_status poll(rt_context *cx, void **value) {
        for (; left > 0; left--, joined = 0, tasks[0] = nullptr) {
            if (!tasks[0]) {
                for (std::uint64_t i = 0; i < tasks.size(); i++) tasks[i] = start(identity, to_pointer(i));
            }
            for (; joined < tasks.size(); joined++) {
                if (!collect(tasks[joined], cx, total)) return RT_PENDING;
            }
        }
        return *value = to_pointer(total), RT_OK;
    }
};

static double batch_in_task(const Run &run) {
    constexpr std::uint64_t rounds = 50;
    return on_runtime(run, [&] {
        Batches batches{std::vector<rt_task *>(run.size), rounds};
        CHECK(join(start(vtable_of<Batches>, &batches)) == rounds * sum_below(run.size));
        return rounds * run.size;
    });
}

// A node keeps its children's ranges, so that a leaf needs no state of its own.
struct Node {
    std::uint64_t from, to;
    struct Children;
    Children *children = nullptr;

    rt_status poll(rt_context *cx, void **value);
};

struct Node::Children {
    Node nodes[2];
    rt_task *tasks[2] = {start(vtable_of<Node>, &nodes[0]), start(vtable_of<Node>, &nodes[1])};
    std::uint64_t joined = 0, total = 0;
};

rt_status Node::poll(rt_context *cx, void **value) {
    if (to - from == 1) return *value = to_pointer(from), RT_OK;
    if (!children) children = new Children{{{from, (from + to) / 2}, {(from + to) / 2, to}}};
    for (; children->joined < 2; children->joined++) {
        if (!collect(children->tasks[children->joined], cx, children->total)) return RT_PENDING;
    }
    *value = to_pointer(children->total);
    delete children;
    return RT_OK;
}

static double tree(const Run &run) {
    return on_runtime(run, [&] {
        Node root{0, run.size};
        CHECK(join(start(vtable_of<Node>, &root)) == sum_below(run.size));
        return 2 * run.size - 1;
    });
}

struct alignas(64) Yielder {
    std::uint64_t yields = 0;

    rt_status poll(rt_context *cx, void **value) {
        if (yields == yields_per_task) return *value = to_pointer(std::exchange(yields, 0)), RT_OK;
        yields++;
        rt_context_yield(cx);
        return RT_PENDING;
    }
};

static double yield(const Run &run) {
    std::vector<Yielder> states(run.size);
    std::vector<rt_task *> tasks(run.size);
    return on_runtime(run, [&] {
        for (std::uint64_t i = 0; i < run.size; i++) tasks[i] = start(vtable_of<Yielder>, &states[i]);
        for (rt_task *task : tasks) CHECK(join(task) == yields_per_task);
        return run.size * yields_per_task;
    });
}

#ifndef CORE_ONLY
// Timers with callbacks, as libuv has them. The last to fire ends the wait.
static double timers(const Run &run) {
    static std::atomic<std::uint64_t> left;
    auto fire = [](void *done, const rt_result *result) {
        CHECK(result->status == RT_OK);
        if (--left > 0) return;
        rt_token_cancel(static_cast<rt_token *>(done));
        rt_token_free(static_cast<rt_token *>(done));
    };
    auto round = [&] {
        rt_token *done;
        rt_op *op, *all_fired;
        CHECK(rt_token_new(nullptr, &done) == RT_OK && rt_token_cancelled(done, &all_fired) == RT_OK);
        left = run.size;
        std::int64_t now = rt_now();
        for (std::uint64_t i = 0; i < run.size; i++) {
            CHECK(rt_sleep_until(runtime, now + std::int64_t(sleep_milliseconds(i)) * 1'000'000, &op) == RT_OK);
            CHECK(rt_op_then(op, runtime, fire, done, nullptr) == RT_OK);
        }
        CHECK(rt_op_wait(all_fired, RT_FOREVER, nullptr) == RT_OK && left == 0);
        rt_op_free(all_fired);
        return run.size;
    };
    return on_runtime(run, round, CLOCK_PROCESS_CPUTIME_ID);
}
#endif

int main(int count, char **arguments) {
    return run_workload(count, arguments, {
        {"batch", batch<rt_spawn>},
        {"one_at_a_time", one_at_a_time<rt_spawn>},
        {"batch_in_task", batch_in_task},
        {"tree", tree},
        {"yield", yield},
#ifndef CORE_ONLY
        {"blocking_batch", batch<rt_spawn_blocking>},
        {"blocking_one_at_a_time", one_at_a_time<rt_spawn_blocking>},
        {"timers", timers},
#endif
    });
}
