// rt through rt.hpp.
#include <rt.hpp>
#include <vector>

#include "shapes.hpp"

using Numbered = rt::task<std::uint64_t>;

static rt::options options_for(const Run &run) {
    return {.current_thread = run.workers == 0, .worker_threads = run.workers, .max_blocking_threads = run.threads()};
}

struct Context {
    explicit Context(const Run &run) : runtime(options_for(run)) {}

    // A round of `count` coroutines, started and joined from the calling thread. `make(i)` must
    // return one that gives `i`.
    template <class Make> std::uint64_t coroutines(std::uint64_t count, Make make) {
        tasks.resize(count);
        for (std::uint64_t i = 0; i < count; i++) tasks[i] = runtime.spawn(make(i));
        for (std::uint64_t i = 0; i < count; i++) CHECK(std::exchange(tasks[i], {}).join() == i);
        return count;
    }

    // The same from inside a task, as the Rust rows of locks do it.
    template <class Make> std::uint64_t children(std::uint64_t count, Make make) {
        tasks.resize(count);
        runtime.block_on([&]() -> rt::task<> {
            for (std::uint64_t i = 0; i < count; i++) tasks[i] = rt::spawn(make(i));
            for (std::uint64_t i = 0; i < count; i++) {
                std::uint64_t given = co_await tasks[i];
                CHECK(given == i);
            }
        });
        return count;
    }

    rt::runtime runtime;
    std::vector<rt::join_handle<std::uint64_t>> tasks;
};

// The cost of one of the `count` operations that the coroutine `task` does.
static double in_task(const Run &run, std::uint64_t count, auto task) {
    Context context(run);
    return measure(run, [&] { return context.runtime.block_on(task), count; });
}

static Numbered give(std::uint64_t i) { co_return i; }

// Tasks

static double spawn(const Run &run) {
    Context context(run);
    return measure(run, [&] { return context.coroutines(run.size, give); });
}

static double yield(const Run &run) {
    Context context(run);
    auto task = [](std::uint64_t i) -> Numbered {
        for (std::uint64_t n = 0; n < yields_per_task; n++) co_await rt::yield();
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(run.size, task) * yields_per_task; });
}

static double timers(const Run &run) {
    Context context(run);
    auto task = [](std::uint64_t i) -> Numbered {
        co_await rt::sleep_for(std::chrono::milliseconds(sleep_milliseconds(i)));
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(run.size, task); }, CLOCK_PROCESS_CPUTIME_ID);
}

static Numbered sum(std::uint64_t from, std::uint64_t to) {
    if (to - from == 1) co_return from;
    auto left = rt::spawn(sum(from, (from + to) / 2)), right = rt::spawn(sum((from + to) / 2, to));
    std::uint64_t total = co_await left;
    co_return total + co_await right;
}

static double tree(const Run &run) {
    Context context(run);
    return measure(run, [&] {
        return CHECK(context.runtime.block_on(sum(0, run.size)) == sum_below(run.size)), 2 * run.size - 1;
    });
}

static double blocking_batch(const Run &run) {
    Context context(run);
    context.tasks.resize(run.size);
    return measure(run, [&] {
        for (std::uint64_t i = 0; i < run.size; i++) context.tasks[i] = context.runtime.spawn_blocking([i] { return i; });
        for (std::uint64_t i = 0; i < run.size; i++) CHECK(std::exchange(context.tasks[i], {}).join() == i);
        return run.size;
    });
}

// Keeps `run.size` tasks in flight, starting one as each ends.
static double set(const Run &run) {
    const std::uint64_t tasks = tasks_for_window(run.size);
    return in_task(run, tasks, [&]() -> rt::task<> {
        rt::task_set<std::uint64_t> set;
        std::uint64_t total = 0;
        for (std::uint64_t i = 0; i < tasks + run.size; i++) {
            if (i >= run.size) total += (co_await set.join_next()).value();
            if (i < tasks) set.spawn(give(i));
        }
        CHECK(total == sum_below(tasks));
    });
}

static double start_stop(const Run &run) {
    return measure(run, [&] { return Context(run).coroutines(1, give); });
}

// Coroutines inside one task

// The cost of awaiting `make(i)`, which must give `i`.
static double each_await(const Run &run, auto make) {
    return in_task(run, run.size, [&]() -> rt::task<> {
        for (std::uint64_t i = 0; i < run.size; i++) {
            std::uint64_t given = co_await make(i);
            CHECK(given == i);
        }
    });
}

static Numbered yield_and_give(std::uint64_t i) {
    co_await rt::yield();
    co_return i;
}

static double call(const Run &run) { return each_await(run, give); }

static double timeout(const Run &run) {
    return each_await(run, [](std::uint64_t i) -> Numbered {
        co_return (co_await rt::timeout(std::chrono::minutes(10), yield_and_give(i))).value();
    });
}

static double when_all(const Run &run) {
    return each_await(run, [](std::uint64_t i) -> Numbered {
        auto values = co_await rt::when_all(yield_and_give(i), yield_and_give(0));
        co_return std::get<0>(values) + std::get<1>(values);
    });
}

// Channels

template <class Message> static double pipe(const Run &run, auto pack, auto number) {
    Context context(run);
    auto ends = rt::channel<Message>(channel_capacity);
    auto task = [&](std::uint64_t receiving) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            if (receiving) {
                std::optional<Message> message = co_await ends.second.recv();
                CHECK(number(message.value()) == i);
            } else {
                bool sent = co_await ends.first.send(pack(i));
                CHECK(sent);
            }
        }
        co_return receiving;
    };
    return measure(run, [&] { return context.coroutines(2, task), run.size; });
}

static double channel(const Run &run) { return pipe<std::uint64_t>(run, std::identity(), [](auto i) { return i; }); }
static double channel_4_kib(const Run &run) {
    return pipe<Page>(run, page_of, [](const Page &page) { return page.back(); });
}

static double channel_from_thread(const Run &run) {
    auto ends = rt::channel<std::uint64_t>(thread_channel_capacity);
    return in_task(run, run.size, [&]() -> rt::task<> {
        std::jthread sending([&] {
            for (std::uint64_t i = 0; i < run.size; i++) CHECK(ends.first.send(i).wait());
        });
        for (std::uint64_t i = 0; i < run.size; i++) {
            auto message = co_await ends.second.recv();
            CHECK(message == i);
        }
    });
}

static double oneshot(const Run &run) {
    return in_task(run, run.size, [&]() -> rt::task<> {
        for (std::uint64_t i = 0; i < run.size; i++) {
            auto ends = rt::oneshot<std::uint64_t>();
            CHECK(ends.first.try_send(i) == rt::send_status::sent);
            auto message = co_await ends.second.recv();
            CHECK(message == i);
        }
    });
}

static double request_reply(const Run &run) {
    Context context(run);
    auto requests = rt::channel<rt::sender<std::uint64_t>>(channel_capacity);
    auto task = [&](std::uint64_t serving) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            if (serving) {
                auto request = co_await requests.second.recv();
                CHECK(request->try_send(i) == rt::send_status::sent);
            } else {
                auto reply = rt::oneshot<std::uint64_t>();
                co_await requests.first.send(std::move(reply.first));
                auto answer = co_await reply.second.recv();
                CHECK(answer == i);
            }
        }
        co_return serving;
    };
    return measure(run, [&] { return context.coroutines(2, task), run.size; });
}

// Locks and tokens

// Holds what `take()` gives, with nobody else wanting it.
static double uncontended(const Run &run, auto take) {
    return in_task(run, run.size, [&]() -> rt::task<> {
        for (std::uint64_t i = 0; i < run.size; i++) auto held = co_await take();
    });
}

// `run.size` tasks take turns, and each yields while it holds what `take()` gives.
static double held_across_yield(const Run &run, auto take) {
    Context context(run);
    auto task = [&](std::uint64_t i) -> Numbered {
        for (std::uint64_t n = 0; n < turns_for(run.size); n++) {
            auto held = co_await take();
            co_await rt::yield();
        }
        co_return i;
    };
    return measure(run, [&] { return context.children(run.size, task) * turns_for(run.size); });
}

static double mutex_free(const Run &run) {
    rt::mutex mutex;
    double cost = uncontended(run, [&] { return mutex.lock(); });
    return CHECK(mutex.try_lock()), cost;
}

static double mutex_held(const Run &run) {
    rt::mutex mutex;
    double cost = held_across_yield(run, [&] { return mutex.lock(); });
    return CHECK(mutex.try_lock()), cost;
}

static double semaphore_free(const Run &run) {
    rt::semaphore permits(8);
    double cost = uncontended(run, [&] { return permits.acquire(3); });
    return CHECK(permits.available_permits() == 8), cost;
}

static double semaphore(const Run &run) {
    rt::semaphore permits(permits_for(run.size));
    double cost = held_across_yield(run, [&] { return permits.acquire(); });
    return CHECK(permits.available_permits() == permits_for(run.size)), cost;
}

static double token_child(const Run &run) {
    rt::cancellation_token parent;
    return in_task(run, run.size, [&] {
        for (std::uint64_t i = 0; i < run.size; i++) CHECK(!parent.child().is_cancelled());
    });
}

static double token_run_until(const Run &run) {
    Context context(run);
    rt::cancellation_token token;
    auto task = [&](std::uint64_t i) -> Numbered {
        for (std::uint64_t n = 0; n < turns_for(run.size); n++) {
            auto ended = co_await token.run_until_cancelled(rt::yield());
            CHECK(ended);
        }
        co_return i;
    };
    return measure(run, [&] { return context.children(run.size, task) * turns_for(run.size); });
}

// Descriptors

// Each of `run.size` pairs of tasks passes a byte to and fro.
static double readiness(const Run &run) {
    Context context(run);
    std::vector<int> ends = socket_pairs(run.size);
    std::vector<rt::fd_watch> watches;
    for (int end : ends) watches.emplace_back(end, context.runtime);
    auto task = [&](std::uint64_t i) -> Numbered {
        if (i % 2 == 0) send_byte(ends[i]);
        for (std::uint64_t left = echoes_per_connection; left--;) {
            co_await watches[i].readable();
            pass_byte(ends[i], i % 2 == 0 && left == 0);
        }
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(ends.size(), task) * echoes_per_connection; });
}

static rt::task<> serve(rt::tcp_stream stream) {
    char bytes[echo_room];
    while (std::size_t length = co_await stream.read(bytes)) co_await stream.write_all({bytes, length});
}

template <std::size_t bytes> static double echo(const Run &run) {
    Context context(run);
    rt::tcp_listener listener("127.0.0.1", 0, context.runtime);
    std::vector<rt::tcp_stream> clients;
    for (std::uint64_t i = 0; i < run.size; i++) {
        clients.push_back(rt::tcp_stream::connect("127.0.0.1", listener.local_address().port, context.runtime).wait());
        rt::tcp_stream server = listener.accept().wait();
        for (rt::tcp_stream *stream : {&server, &clients.back()}) stream->set_nodelay(true);
        context.runtime.spawn(serve(std::move(server)));
    }
    auto task = [&](std::uint64_t i) -> Numbered {
        char message[bytes] = {42}, reply[echo_room];
        for (std::uint64_t n = 0; n < echoes_per_connection; n++) {
            co_await clients[i].write_all({message, bytes});
            std::size_t length = 0;
            while (length < bytes) length += co_await clients[i].read(std::span(reply).subspan(length));
            CHECK(length == bytes && reply[0] == 42);
        }
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(run.size, task) * echoes_per_connection; });
}

// A connection's whole life. The server closes first, and the client waits for that.
static double accept(const Run &run) {
    Context context(run);
    rt::tcp_listener listener("127.0.0.1", 0, context.runtime);
    const std::uint16_t port = listener.local_address().port;
    auto task = [&](std::uint64_t serving) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            if (serving) {
                co_await listener.accept();
            } else {
                auto connecting = rt::tcp_stream::connect("127.0.0.1", port);
                rt::tcp_stream client = co_await connecting;
                char byte[1];
                std::size_t length = co_await client.read(byte);
                CHECK(length == 0);
            }
        }
        co_return serving;
    };
    return measure(run, [&] { return context.coroutines(2, task), run.size; });
}

int main(int count, char **arguments) {
    return run_workload(count, arguments, {
        {"spawn", spawn}, {"yield", yield}, {"timers", timers}, {"tree", tree}, {"blocking_batch", blocking_batch},
        {"set", set}, {"start_stop", start_stop}, {"call", call}, {"timeout", timeout}, {"when_all", when_all},
        {"channel", channel}, {"channel_4_kib", channel_4_kib}, {"channel_from_thread", channel_from_thread},
        {"oneshot", oneshot}, {"request_reply", request_reply},
        {"mutex_free", mutex_free}, {"mutex_held", mutex_held},
        {"semaphore_free", semaphore_free}, {"semaphore", semaphore},
        {"token_child", token_child}, {"token_run_until", token_run_until},
        {"readiness", readiness}, {"echo", echo<echo_bytes>}, {"echo_16_kib", echo<large_echo_bytes>}, {"accept", accept},
    });
}
