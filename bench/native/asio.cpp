// Asio, on an io_context that is told how many threads run it.
#include <utility>

#include <asio.hpp>
#include <asio/experimental/concurrent_channel.hpp>
#include <atomic>
#include <thread>
#include <vector>

#include "meter.hpp"

using asio::awaitable, asio::use_awaitable, asio::ip::tcp;

// Starts work from the calling thread, and waits for it.
class Context {
public:
    explicit Context(const Run &run) : io(int(run.threads())) {
        for (unsigned i = 0; i < run.workers; i++) threads_.emplace_back([this] { io.run(); });
    }
    ~Context() { io.stop(); }

    // Calls `start(i)` for each of `count` jobs, each of which must call `finish(i)`.
    template <class Start> std::uint64_t round(std::uint64_t count, Start start) {
        left_ = count, done_ = false;
        finished_.assign(count, false);
        for (std::uint64_t i = 0; i < count; i++) start(i);
        if (threads_.empty()) io.run(), io.restart();
        done_.wait(false);
        for (bool finished : finished_) CHECK(finished);
        return count;
    }

    void finish(std::uint64_t i) {
        finished_[i] = true;
        if (--left_ > 0) return;
        done_ = true;
        if (threads_.empty()) io.stop();
        else done_.notify_one();
    }

    // A round of `count` coroutines. `make(i)` must return one that gives `i`.
    template <class Make> std::uint64_t coroutines(std::uint64_t count, Make make) {
        auto done = [this](std::exception_ptr error, std::uint64_t i) { CHECK(!error), finish(i); };
        return round(count, [&](std::uint64_t i) { asio::co_spawn(io, make(i), done); });
    }

    asio::io_context io;

private:
    asio::executor_work_guard<asio::io_context::executor_type> guard_{io.get_executor()};
    std::vector<char> finished_;
    std::atomic<std::uint64_t> left_;
    std::atomic<int> done_;
    std::vector<std::jthread> threads_;
};

using Numbered = awaitable<std::uint64_t>;

static double post(const Run &run) {
    Context context(run);
    auto start = [&](std::uint64_t i) { asio::post(context.io, [&context, i] { context.finish(i); }); };
    return measure(run, [&] { return context.round(run.size, start); });
}

static double spawn(const Run &run) {
    Context context(run);
    auto give = [](std::uint64_t i) -> Numbered { co_return i; };
    return measure(run, [&] { return context.coroutines(run.size, give); });
}

static double yield(const Run &run) {
    Context context(run);
    auto task = [&](std::uint64_t i) -> Numbered {
        for (std::uint64_t n = 0; n < yields_per_task; n++) co_await asio::post(context.io, use_awaitable);
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(run.size, task) * yields_per_task; });
}

static double timers(const Run &run) {
    Context context(run);
    auto task = [&](std::uint64_t i) -> Numbered {
        asio::steady_timer timer(context.io, std::chrono::milliseconds(sleep_milliseconds(i)));
        co_await timer.async_wait(use_awaitable);
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(run.size, task); }, CLOCK_PROCESS_CPUTIME_ID);
}

static double channel(const Run &run) {
    Context context(run);
    asio::experimental::concurrent_channel<void(asio::error_code, std::uint64_t)> queue(context.io, channel_capacity);
    auto task = [&](std::uint64_t receiving) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            if (receiving) {
                std::uint64_t message = co_await queue.async_receive(use_awaitable);
                CHECK(message == i);
            } else if (!queue.try_send(asio::error_code(), i)) {
                co_await queue.async_send(asio::error_code(), i, use_awaitable);
            }
        }
        co_return receiving;
    };
    return measure(run, [&] { return context.coroutines(2, task), run.size; });
}

static awaitable<void> serve(tcp::socket socket) {
    for (char bytes[1024];;) {
        std::size_t length = co_await socket.async_read_some(asio::buffer(bytes), use_awaitable);
        co_await asio::async_write(socket, asio::buffer(bytes, length), use_awaitable);
    }
}

static double echo(const Run &run) {
    Context context(run);
    tcp::acceptor acceptor(context.io, {asio::ip::address_v4::loopback(), 0});
    std::vector<tcp::socket> clients;
    for (std::uint64_t i = 0; i < run.size; i++) {
        clients.emplace_back(context.io).connect(acceptor.local_endpoint());
        tcp::socket server = acceptor.accept();
        for (tcp::socket *socket : {&server, &clients.back()}) socket->set_option(tcp::no_delay(true));
        asio::co_spawn(context.io, serve(std::move(server)), asio::detached);
    }
    auto task = [&](std::uint64_t i) -> Numbered {
        char message[echo_bytes] = {42}, reply[1024];
        for (std::uint64_t n = 0; n < echoes_per_connection; n++) {
            co_await asio::async_write(clients[i], asio::buffer(message), use_awaitable);
            std::size_t length = co_await clients[i].async_read_some(asio::buffer(reply), use_awaitable);
            CHECK(length == echo_bytes && reply[0] == 42);
        }
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(run.size, task) * echoes_per_connection; });
}

int main(int count, char **arguments) {
    return run_workload(count, arguments,
                        {{"batch", post}, {"spawn", spawn}, {"yield", yield},
                         {"timers", timers}, {"channel", channel}, {"echo", echo}});
}
