// Fibers through rt.h. Each workload runs in a fiber.
#include <vector>

#include "c_tasks.hpp"

static rt_task *start(rt_fn run, void *arg) {
    rt_task *task;
    CHECK(rt_spawn_fiber(runtime, nullptr, run, arg, &task) == RT_OK);
    return task;
}

template <class Body> static double in_fiber(const Run &run, Body body) {
    struct Call { Body &body; double cost; } call{body, 0};
    start_runtime(run);
    join(start([](void *arg) { return static_cast<Call *>(arg)->cost = static_cast<Call *>(arg)->body(), arg; }, &call));
    rt_runtime_free(runtime);
    return call.cost;
}

// The cost of starting `run.size` fibers, each of which returns its number, and joining them.
static double batches(const Run &run, std::uint64_t operations_each, rt_fn fiber) {
    std::vector<rt_task *> tasks(run.size);
    return in_fiber(run, [&] {
        return measure(run, [&] {
            for (std::uint64_t i = 0; i < run.size; i++) tasks[i] = start(fiber, to_pointer(i));
            for (std::uint64_t i = 0; i < run.size; i++) CHECK(join(tasks[i]) == i);
            return run.size * operations_each;
        });
    });
}

static void *same(void *number) { return number; }

static double spawn(const Run &run) { return batches(run, 1, same); }

static double spawn_waiting(const Run &run) {
    return batches(run, 1, [](void *number) { return CHECK(rt_yield() == RT_OK), number; });
}

static double one_at_a_time(const Run &run) {
    return in_fiber(run, [&] {
        return measure(run, [&] {
            for (std::uint64_t i = 0; i < run.size; i++) CHECK(join(start(same, to_pointer(i))) == i);
            return run.size;
        });
    });
}

static double yield(const Run &run) {
    return batches(run, yields_per_task, [](void *number) {
        for (std::uint64_t i = 0; i < yields_per_task; i++) CHECK(rt_yield() == RT_OK);
        return number;
    });
}

struct Channel {
    rt_sender *sender;
    rt_receiver *receiver;

    Channel() { CHECK(rt_channel_new(1, nullptr, &sender, &receiver) == RT_OK); }
    ~Channel() { rt_sender_free(sender), rt_receiver_free(receiver); }

    void send(std::uint64_t number) { CHECK(rt_send_wait(sender, to_pointer(number), RT_FOREVER) == RT_OK); }

    std::uint64_t receive() {
        void *message;
        CHECK(rt_recv_wait(receiver, RT_FOREVER, &message) == RT_OK);
        return to_number(message);
    }
};

static double round_trip(const Run &run) {
    return batches(run, round_trips_per_pair, [](void *number) {
        Channel channels[2];
        rt_task *echo = start([](void *arg) {
            auto channels = static_cast<Channel *>(arg);
            for (std::uint64_t i = 0; i < round_trips_per_pair; i++) channels[1].send(channels[0].receive());
            return arg;
        }, channels);
        for (std::uint64_t i = 0; i < round_trips_per_pair; i++) channels[0].send(i), CHECK(channels[1].receive() == i);
        return join(echo), number;
    });
}

// One end of a connection, which sends first or receives first.
template <bool is_client> static void *echo_end(void *end) {
    auto *stream = static_cast<rt_stream *>(end);
    char buffer[echo_room] = {42};
    auto write = [&] { CHECK(rt_write_wait(stream, buffer, echo_bytes, RT_FOREVER, nullptr) == RT_OK); };
    for (std::uint64_t i = 0; i < echoes_per_connection; i++) {
        std::size_t got = 0;
        if (is_client) write();
        CHECK(rt_read_wait(stream, buffer, sizeof buffer, RT_FOREVER, &got) == RT_OK);
        CHECK(got == echo_bytes && buffer[0] == 42);
        if (!is_client) write();
    }
    return nullptr;
}

static double echo(const Run &run) {
    return in_fiber(run, [&] {
        rt_listener *listener;
        rt_address at;
        CHECK(rt_listen(runtime, "127.0.0.1", 0, &listener) == RT_OK && rt_listener_address(listener, &at) == RT_OK);
        std::vector<rt_stream *> ends(2 * run.size);
        for (std::size_t n = 0; n < ends.size(); n += 2) {
            CHECK(rt_connect_wait(runtime, at.host, at.port, RT_FOREVER, &ends[n]) == RT_OK);
            CHECK(rt_accept_wait(listener, RT_FOREVER, &ends[n + 1]) == RT_OK);
        }
        for (rt_stream *end : ends) CHECK(rt_tcp_set_nodelay(end, true) == RT_OK);
        std::vector<rt_task *> tasks(ends.size());
        return measure(run, [&] {
            for (std::size_t n = 0; n < ends.size(); n++) tasks[n] = start(n % 2 ? echo_end<false> : echo_end<true>, ends[n]);
            for (rt_task *task : tasks) join(task);
            return run.size * echoes_per_connection;
        });
    });
}

// The bytes for each fiber that waits for a permit.
static double waiting(const Run &run) {
    static rt_semaphore *gate;
    static std::atomic<std::uint64_t> started;
    CHECK(rt_semaphore_new(0, &gate) == RT_OK);
    return in_fiber(run, [&] {
        std::vector<rt_task *> tasks(run.size);
        double before = memory_in_use();
        for (rt_task *&task : tasks) {
            task = start([](void *) {
                return started++, to_pointer(rt_semaphore_acquire_wait(gate, 1, RT_FOREVER) == RT_OK);
            }, nullptr);
        }
        while (started < run.size) rt_yield();
        double bytes = memory_in_use() - before;
        CHECK(rt_semaphore_release(gate, std::uint32_t(run.size)) == RT_OK);
        for (rt_task *task : tasks) CHECK(join(task) == 1);
        rt_semaphore_free(gate);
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
        {"echo", echo},
        {"waiting", waiting},
    });
}
