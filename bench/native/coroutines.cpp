// rt through rt.hpp.
#include <rt.hpp>
#include <vector>

#include "meter.hpp"

using Numbered = rt::task<std::uint64_t>;

struct Context {
    explicit Context(const Run &run) : runtime({.current_thread = run.workers == 0, .worker_threads = run.workers}) {}

    // A round of `count` coroutines, started and joined from the calling thread. `make(i)` must
    // return one that gives `i`.
    template <class Make> std::uint64_t coroutines(std::uint64_t count, Make make) {
        tasks.resize(count);
        for (std::uint64_t i = 0; i < count; i++) tasks[i] = runtime.spawn(make(i));
        for (std::uint64_t i = 0; i < count; i++) CHECK(std::exchange(tasks[i], {}).join() == i);
        return count;
    }

    rt::runtime runtime;
    std::vector<rt::join_handle<std::uint64_t>> tasks;
};

static double spawn(const Run &run) {
    Context context(run);
    auto give = [](std::uint64_t i) -> Numbered { co_return i; };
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

static double channel(const Run &run) {
    Context context(run);
    auto ends = rt::channel<std::uint64_t>(channel_capacity);
    auto task = [&](std::uint64_t receiving) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            bool right;
            if (receiving) right = co_await ends.second.recv() == i;
            else right = co_await ends.first.send(i);
            CHECK(right);
        }
        co_return receiving;
    };
    return measure(run, [&] { return context.coroutines(2, task), run.size; });
}

static rt::task<> serve(rt::tcp_stream stream) {
    char bytes[1024];
    while (std::size_t length = co_await stream.read(bytes)) co_await stream.write_all({bytes, length});
}

static double echo(const Run &run) {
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
        char message[echo_bytes] = {42}, reply[1024];
        for (std::uint64_t n = 0; n < echoes_per_connection; n++) {
            co_await clients[i].write_all({message, echo_bytes});
            std::size_t length = co_await clients[i].read(reply);
            CHECK(length == echo_bytes && reply[0] == 42);
        }
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(run.size, task) * echoes_per_connection; });
}

int main(int count, char **arguments) {
    return run_workload(count, arguments,
                        {{"spawn", spawn}, {"yield", yield}, {"timers", timers}, {"channel", channel}, {"echo", echo}});
}
