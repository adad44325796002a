// Tasks through rt.h. With CORE_ONLY, it links to Tokio behind the same calls.
#include <vector>

#include "c_tasks.hpp"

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
#endif
    });
}
