// The rest of rt.h. A task's state is a lambda's captures, and it returns whether it has ended.
#include <poll.h>

#include <atomic>
#include <thread>
#include <vector>

#include "c_tasks.hpp"

// Calls a function whose last parameter receives what it makes.
template <class T, class Function, class... Arguments> static T make(Function function, Arguments... arguments) {
    T made;
    CHECK(function(arguments..., &made) == RT_OK);
    return made;
}

// The op that a task is waiting for.
struct Wait {
    rt_op *op = nullptr;
    rt_result result{};

    // Makes the op unless that is done, and says whether it has ended.
    template <class... Call> bool operator()(rt_context *cx, Call... call) {
        if (!op) op = make<rt_op *>(call...);
        if (rt_op_poll(op, cx, &result) == RT_PENDING) return false;
        CHECK(result.status == RT_OK);
        rt_op_free(std::exchange(op, nullptr));
        return true;
    }
};

// Blocks the thread on a new op.
template <class... Call> static rt_result block_on(Call... call) {
    rt_op *op = make<rt_op *>(call...);
    rt_result result;
    CHECK(rt_op_wait(op, RT_FOREVER, &result) == RT_OK);
    rt_op_free(op);
    return result;
}

template <class Poll> static rt_task *spawn(Poll poll) {
    static constexpr rt_task_vtable vtable = {
        [](void *state, rt_context *cx, void **) { return (*static_cast<Poll *>(state))(cx) ? RT_OK : RT_PENDING; },
        [](void *state) { delete static_cast<Poll *>(state); }, nullptr};
    return start(vtable, new Poll(std::move(poll)));
}

// A task that calls `step(cx, wait, i)` for each `i` below `count`, and again until it gives true.
template <class Step> static rt_task *steps(std::uint64_t count, Step step) {
    return spawn([=, i = std::uint64_t(0), wait = Wait()](rt_context *cx) mutable {
        while (i < count && step(cx, wait, i)) i++;
        return i == count;
    });
}

// A step that is two steps.
static auto both(auto first, auto second) {
    return [=, halfway = false](rt_context *cx, Wait &wait, std::uint64_t i) mutable {
        halfway = halfway || first(cx, wait, i);
        return halfway && second(cx, wait, i) && std::exchange(halfway, false);
    };
}

// Has one task start the tasks that `start(i)` makes, and join them.
static void together(std::uint64_t count, auto start) {
    std::vector<rt_task *> tasks;
    std::uint64_t total = 0;
    join(steps(count, [&](rt_context *cx, Wait &, std::uint64_t i) {
        while (tasks.size() < count) tasks.push_back(start(tasks.size()));
        return collect(tasks[i], cx, total);
    }));
}

// The cost of a step, in a task that does nothing else.
static double each_step(const Run &run, auto step) {
    return on_runtime(run, [&] { return join(steps(run.size, step)), run.size; });
}

#define STEP [=]([[maybe_unused]] rt_context *cx, [[maybe_unused]] Wait &wait, [[maybe_unused]] std::uint64_t i) mutable

// Channels

struct Channel {
    rt_sender *sender;
    rt_receiver *receiver;
};

static Channel open_channel(std::size_t capacity) {
    Channel ends;
    CHECK(rt_channel_new(capacity, nullptr, &ends.sender, &ends.receiver) == RT_OK);
    return ends;
}

static Channel open_oneshot() {
    Channel ends;
    CHECK(rt_oneshot_new(nullptr, &ends.sender, &ends.receiver) == RT_OK);
    return ends;
}

static rt_task *receive_numbers(Channel ends, std::uint64_t count) {
    return steps(count, STEP {
        return wait(cx, rt_recv, ends.receiver) && (CHECK(to_number(wait.result.value) == i), true);
    });
}

static double channel(const Run &run) {
    Channel ends = open_channel(channel_capacity);
    return on_runtime(run, [&] {
        rt_task *sending = steps(run.size, STEP { return wait(cx, rt_send, ends.sender, to_pointer(i)); });
        return join(receive_numbers(ends, run.size)), join(sending), run.size;
    });
}

static double channel_4_kib(const Run &run) {
    Channel ends = open_channel(channel_capacity);
    auto send = STEP { return wait(cx, rt_send, ends.sender, wait.op ? nullptr : new Page(page_of(i))); };
    auto receive = STEP {
        if (!wait(cx, rt_recv, ends.receiver)) return false;
        auto *page = static_cast<Page *>(wait.result.value);
        return CHECK(page->back() == i), delete page, true;
    };
    return on_runtime(run, [&] {
        rt_task *sending = steps(run.size, send);
        return join(steps(run.size, receive)), join(sending), run.size;
    });
}

static double channel_from_thread(const Run &run) {
    Channel ends = open_channel(thread_channel_capacity);
    return on_runtime(run, [&] {
        std::jthread sending([&] {
            for (std::uint64_t i = 0; i < run.size; i++) block_on(rt_send, ends.sender, to_pointer(i));
        });
        return join(receive_numbers(ends, run.size)), run.size;
    });
}

static double oneshot(const Run &run) {
    return each_step(run, [ends = Channel()](rt_context *cx, Wait &wait, std::uint64_t i) mutable {
        if (!wait.op) {
            ends = open_oneshot();
            CHECK(rt_try_send(ends.sender, to_pointer(i)) == RT_OK);
            rt_sender_free(ends.sender);
        }
        if (!wait(cx, rt_recv, ends.receiver)) return false;
        return CHECK(to_number(wait.result.value) == i), rt_receiver_free(ends.receiver), true;
    });
}

static double request_reply(const Run &run) {
    Channel requests = open_channel(channel_capacity), storage, *reply = &storage;
    auto serve = STEP {
        if (!wait(cx, rt_recv, requests.receiver)) return false;
        auto *sender = static_cast<rt_sender *>(wait.result.value);
        return CHECK(rt_try_send(sender, to_pointer(i)) == RT_OK), rt_sender_free(sender), true;
    };
    auto ask = STEP {
        if (!wait.op) *reply = open_oneshot();
        return wait(cx, rt_send, requests.sender, reply->sender);
    };
    auto hear = STEP {
        if (!wait(cx, rt_recv, reply->receiver)) return false;
        return CHECK(to_number(wait.result.value) == i), rt_receiver_free(reply->receiver), true;
    };
    return on_runtime(run, [&] {
        rt_task *server = steps(run.size, serve);
        return join(steps(run.size, both(ask, hear))), join(server), run.size;
    });
}

// Locks and tokens

// `run.size` tasks take turns, and each yields between `take` and `give`.
static double held_across_yield(const Run &run, auto take, auto give) {
    auto hold = [=, yielded = false](rt_context *cx, Wait &, std::uint64_t) mutable {
        if ((yielded = !yielded)) return rt_context_yield(cx), false;
        return CHECK(give() == RT_OK), true;
    };
    return on_runtime(run, [&] {
        together(run.size, [&](std::uint64_t) { return steps(turns_for(run.size), both(take, hold)); });
        return run.size * turns_for(run.size);
    });
}

static double mutex_free(const Run &run) {
    auto *mutex = make<rt_mutex *>(rt_mutex_new);
    return each_step(run, STEP {
        return wait(cx, rt_mutex_lock, mutex) && (CHECK(rt_mutex_unlock(mutex) == RT_OK), true);
    });
}

static double mutex_held(const Run &run) {
    auto *mutex = make<rt_mutex *>(rt_mutex_new);
    return held_across_yield(
        run, STEP { return wait(cx, rt_mutex_lock, mutex); }, [=] { return rt_mutex_unlock(mutex); });
}

static double semaphore_free(const Run &run) {
    auto *permits = make<rt_semaphore *>(rt_semaphore_new, 8);
    return each_step(run, STEP {
        return wait(cx, rt_semaphore_acquire, permits, 3) && (CHECK(rt_semaphore_release(permits, 3) == RT_OK), true);
    });
}

static double semaphore(const Run &run) {
    auto *permits = make<rt_semaphore *>(rt_semaphore_new, permits_for(run.size));
    return held_across_yield(
        run, STEP { return wait(cx, rt_semaphore_acquire, permits, 1); },
        [=] { return rt_semaphore_release(permits, 1); });
}

static double token_child(const Run &run) {
    auto *parent = make<rt_token *>(rt_token_new, nullptr);
    return each_step(run, STEP {
        auto *child = make<rt_token *>(rt_token_new, parent);
        return CHECK(!rt_token_is_cancelled(child)), rt_token_free(child), true;
    });
}

static double token_cancel(const Run &run) {
    std::vector<rt_token *> children(run.size);
    auto cancel = [&](rt_context *) {
        auto *parent = make<rt_token *>(rt_token_new, nullptr);
        for (rt_token *&child : children) child = make<rt_token *>(rt_token_new, parent);
        rt_token_cancel(parent);
        for (rt_token *child : children) CHECK(rt_token_is_cancelled(child)), rt_token_free(child);
        return rt_token_free(parent), true;
    };
    return on_runtime(run, [&] { return join(spawn(cancel)), run.size; });
}

// Tasks

// Keeps `run.size` tasks in flight, starting one as each ends.
static double set(const Run &run) {
    auto *set = make<rt_set *>(rt_set_new);
    const std::uint64_t window = run.size, tasks = tasks_for_window(window);
    std::uint64_t storage = 0, *total = &storage;
    auto step = STEP {
        if (i >= window && !wait(cx, rt_set_join_next, set)) return false;
        if (i >= window) *total += to_number(wait.result.value);
        if (i < tasks) CHECK(rt_set_add(set, start(identity, to_pointer(i))) == RT_OK);
        return true;
    };
    return on_runtime(run, [&] {
        join(steps(tasks + window, step));
        return CHECK(std::exchange(*total, 0) == sum_below(tasks)), tasks;
    });
}

static double abort_tasks(const Run &run) {
    static constexpr rt_task_vtable endless = {[](void *, rt_context *, void **) { return RT_PENDING; }, nullptr, nullptr};
    std::vector<rt_task *> tasks(run.size);
    auto step = [&, started = false](rt_context *cx, Wait &, std::uint64_t i) mutable {
        if (!std::exchange(started, true)) {
            for (rt_task *&task : tasks) task = start(endless, nullptr);
            for (rt_task *task : tasks) rt_abort(task);
        }
        rt_status status = rt_join_poll(tasks[i % run.size], cx, nullptr);
        if (status == RT_PENDING) return false;
        started = (i + 1) % run.size != 0;
        return CHECK(status == RT_E_CANCELLED), rt_task_free(tasks[i % run.size]), true;
    };
    return on_runtime(run, [&] { return join(steps(20 * run.size, step)), 20 * run.size; });
}

// Another thread wakes a task, and waits until that has been polled.
static double wake(const Run &run) {
    static std::atomic<std::uint64_t> sent, seen;
    static std::atomic<rt_waker *> waker;
    auto listen = [&](rt_context *cx) {
        if (!waker) waker = rt_context_waker(cx);
        return (seen = sent.load()) == run.size;
    };
    return on_runtime(run, [&] {
        sent = seen = 0;
        std::jthread waking([&] {
            while (!waker) std::this_thread::yield();
            in_lockstep(run.size, sent, seen, [] { rt_waker_wake(waker); });
        });
        return join(spawn(listen)), waking.join(), rt_waker_free(waker.exchange(nullptr)), run.size;
    });
}

static double start_stop(const Run &run) {
    return measure(run, [&] {
        start_runtime(run);
        CHECK(join(start(identity, to_pointer(7))) == 7);
        return rt_runtime_free(runtime), 1;
    });
}

// Callbacks and completion queues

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

// Among `run.size` timers that never fire, the oldest is cancelled and another is started.
static double timer_replace(const Run &run) {
    std::vector<rt_op *> timers(run.size);
    auto step = [&](rt_context *cx, Wait &, std::uint64_t i) {
        rt_op *&timer = timers[i % run.size];
        rt_op_free(timer);
        timer = make<rt_op *>(rt_sleep, runtime, 600'000'000'000);
        return CHECK(rt_op_poll(timer, cx, nullptr) == RT_PENDING), true;
    };
    return on_runtime(run, [&] { return join(steps(replacements, step)), replacements; });
}

// Blocking jobs whose results reach an event loop through a queue's descriptor, `run.size` at a time.
static double completions(const Run &run) {
    auto *cq = make<rt_cq *>(rt_cq_new);
    pollfd bell{make<int>(rt_cq_fd, cq), POLLIN, 0};
    return on_runtime(run, [&] {
        for (std::uint64_t i = 0; i < run.size; i++) {
            rt_task *job = start(identity, to_pointer(i), rt_spawn_blocking);
            CHECK(rt_cq_post(cq, make<rt_op *>(rt_join_op, job), to_pointer(i)) == RT_OK);
            rt_task_free(job);
        }
        for (std::uint64_t left = run.size; left > 0;) {
            CHECK(poll(&bell, 1, -1) == 1);
            for (rt_completion done; rt_cq_next(cq, 0, &done) == RT_OK; left--) {
                CHECK(done.result.status == RT_OK && done.result.value == done.tag);
                rt_op_free(done.op);
            }
        }
        return run.size;
    });
}

// Descriptors

// Each of `run.size` pairs of tasks passes a byte to and fro. `drive(task)` runs them until that ends.
static double rally(const Run &run, std::uint32_t events, auto drive) {
    start_runtime(run);
    std::vector<int> ends = socket_pairs(run.size);
    std::vector<rt_watch *> watches;
    for (int end : ends) watches.push_back(make<rt_watch *>(rt_watch_new, runtime, end));
    return measure(run, [&] {
        std::vector<rt_task *> tasks;
        for (std::size_t n = 0; n < ends.size(); n++) {
            int end = ends[n];
            rt_watch *watch = watches[n];
            if (n % 2 == 0) send_byte(end);
            tasks.push_back(steps(echoes_per_connection, STEP {
                if (!wait(cx, rt_watch_ready, watch, events)) return false;
                return pass_byte(end, n % 2 == 0 && i + 1 == echoes_per_connection), true;
            }));
        }
        for (rt_task *task : tasks) drive(task), join(task);
        return ends.size() * echoes_per_connection;
    });
}

template <std::uint32_t events> static double readiness(const Run &run) { return rally(run, events, [](rt_task *) {}); }

// The same, inside a loop of the host's.
static double hosted(const Run &run) {
    return rally(run, RT_WATCH_READ, [](rt_task *task) {
        static pollfd loop{make<int>(rt_runtime_fd, runtime), POLLIN, 0};
        while (!rt_task_is_finished(task)) CHECK(poll(&loop, 1, -1) == 1 && rt_runtime_tick(runtime) >= RT_OK);
    });
}

struct Connection {
    rt_tcp *client, *server;
};

static std::vector<Connection> connect_many(std::uint64_t count) {
    auto *listener = make<rt_listener *>(rt_listen, runtime, "127.0.0.1", std::uint16_t(0));
    auto address = make<rt_address>(rt_listener_address, listener);
    std::vector<Connection> all(count);
    for (auto &[client, server] : all) {
        client = static_cast<rt_tcp *>(block_on(rt_connect, runtime, address.host, address.port).value);
        server = static_cast<rt_tcp *>(block_on(rt_accept, listener).value);
        CHECK(rt_tcp_set_nodelay(client, true) == RT_OK && rt_tcp_set_nodelay(server, true) == RT_OK);
    }
    return rt_listener_free(listener), all;
}

template <std::size_t bytes> static double echo(const Run &run) {
    start_runtime(run);
    std::vector<Connection> connections = connect_many(run.size);
    std::vector<char> buffers(2 * run.size * echo_room, 42);
    return measure(run, [&] {
        together(2 * run.size, [&](std::uint64_t n) {
            rt_tcp *tcp = n % 2 ? connections[n / 2].client : connections[n / 2].server;
            char *buffer = &buffers[n * echo_room];
            auto write = STEP { return wait(cx, rt_tcp_write_all, tcp, buffer, bytes); };
            auto read = [=, got = std::size_t(0)](rt_context *cx, Wait &wait, std::uint64_t) mutable {
                while (got < bytes && wait(cx, rt_tcp_read, tcp, buffer, echo_room)) got += wait.result.size;
                return got >= bytes && (CHECK(std::exchange(got, 0) == bytes && buffer[0] == 42), true);
            };
            return n % 2 ? steps(echoes_per_connection, both(write, read)) : steps(echoes_per_connection, both(read, write));
        });
        return run.size * echoes_per_connection;
    });
}

int main(int count, char **arguments) {
    return run_workload(count, arguments, {
        {"channel", channel}, {"channel_4_kib", channel_4_kib}, {"channel_from_thread", channel_from_thread},
        {"oneshot", oneshot}, {"request_reply", request_reply},
        {"mutex_free", mutex_free}, {"mutex_held", mutex_held},
        {"semaphore_free", semaphore_free}, {"semaphore", semaphore},
        {"token_child", token_child}, {"token_cancel", token_cancel},
        {"set", set}, {"abort", abort_tasks}, {"wake", wake}, {"start_stop", start_stop},
        {"timers", timers}, {"timer_replace", timer_replace}, {"completions", completions},
        {"readiness", readiness<RT_WATCH_READ>}, {"hosted", hosted},
        {"readiness_drained", readiness<RT_WATCH_READ | RT_WATCH_DRAINED>},
        {"echo", echo<echo_bytes>}, {"echo_16_kib", echo<large_echo_bytes>},
    });
}
