// Asio, on an io_context that is told how many threads run it.
#include <utility>

#include <asio.hpp>
#include <asio/experimental/awaitable_operators.hpp>
#include <asio/experimental/concurrent_channel.hpp>
#include <atomic>
#include <thread>
#include <vector>

#include "shapes.hpp"

using asio::awaitable, asio::use_awaitable, asio::ip::tcp;
using namespace asio::experimental::awaitable_operators;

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

static Numbered give(std::uint64_t i) { co_return i; }

static double post(const Run &run) {
    Context context(run);
    auto start = [&](std::uint64_t i) { asio::post(context.io, [&context, i] { context.finish(i); }); };
    return measure(run, [&] { return context.round(run.size, start); });
}

static double spawn(const Run &run) {
    Context context(run);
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

static double start_stop(const Run &run) {
    return measure(run, [&] { return Context(run).coroutines(1, give); });
}

// The cost of awaiting `make(io, i)`, which must give `i`.
template <class Make> static double each_await(const Run &run, Make make) {
    Context context(run);
    auto task = [&](std::uint64_t) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            std::uint64_t given = co_await make(context.io, i);
            CHECK(given == i);
        }
        co_return 0;
    };
    return measure(run, [&] { return context.coroutines(1, task), run.size; });
}

static Numbered yield_and_give(asio::io_context &io, std::uint64_t i) {
    co_await asio::post(io, use_awaitable);
    co_return i;
}

static double call(const Run &run) {
    return each_await(run, [](asio::io_context &, std::uint64_t i) { return give(i); });
}

// Without a strand, this and `when_all` are for one thread only.
static double timeout(const Run &run) {
    return each_await(run, [](asio::io_context &io, std::uint64_t i) -> Numbered {
        asio::steady_timer limit(io, std::chrono::minutes(10));
        co_return std::get<0>(co_await (yield_and_give(io, i) || limit.async_wait(use_awaitable)));
    });
}

static double when_all(const Run &run) {
    return each_await(run, [](asio::io_context &io, std::uint64_t i) -> Numbered {
        auto values = co_await (yield_and_give(io, i) && yield_and_give(io, 0));
        co_return std::get<0>(values) + std::get<1>(values);
    });
}

template <class Message> using Channel = asio::experimental::concurrent_channel<void(asio::error_code, Message)>;

template <class Message> static double pipe(const Run &run, auto pack, auto number) {
    Context context(run);
    Channel<Message> queue(context.io, channel_capacity);
    auto task = [&](std::uint64_t receiving) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            if (receiving) {
                Message message = co_await queue.async_receive(use_awaitable);
                CHECK(number(message) == i);
            } else if (!queue.try_send(asio::error_code(), pack(i))) {
                co_await queue.async_send(asio::error_code(), pack(i), use_awaitable);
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
    Context context(run);
    Channel<std::uint64_t> queue(context.io, thread_channel_capacity);
    auto task = [&](std::uint64_t) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            std::uint64_t message = co_await queue.async_receive(use_awaitable);
            CHECK(message == i);
        }
        co_return 0;
    };
    return measure(run, [&] {
        std::jthread sending([&] {
            for (std::uint64_t i = 0; i < run.size; i++) {
                while (!queue.try_send(asio::error_code(), i)) std::this_thread::yield();
            }
        });
        return context.coroutines(1, task), run.size;
    });
}

// A channel with room for one message stands in for a oneshot.
static double request_reply(const Run &run) {
    using Reply = std::shared_ptr<Channel<std::uint64_t>>;
    Context context(run);
    Channel<Reply> requests(context.io, channel_capacity);
    auto task = [&](std::uint64_t serving) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            if (serving) {
                Reply reply = co_await requests.async_receive(use_awaitable);
                CHECK(reply->try_send(asio::error_code(), i));
            } else {
                Reply reply = std::make_shared<Channel<std::uint64_t>>(context.io, 1);
                CHECK(requests.try_send(asio::error_code(), reply));
                std::uint64_t answer = co_await reply->async_receive(use_awaitable);
                CHECK(answer == i);
            }
        }
        co_return serving;
    };
    return measure(run, [&] { return context.coroutines(2, task), run.size; });
}

static double readiness(const Run &run) {
    Context context(run);
    std::vector<int> ends = socket_pairs(run.size);
    std::vector<asio::posix::stream_descriptor> watches;
    for (int end : ends) watches.emplace_back(context.io, end);
    auto task = [&](std::uint64_t i) -> Numbered {
        if (i % 2 == 0) send_byte(ends[i]);
        for (std::uint64_t left = echoes_per_connection; left--;) {
            // A wait may end with nothing to read, and then the byte is still to come.
            char byte;
            do co_await watches[i].async_wait(asio::posix::descriptor_base::wait_read, use_awaitable);
            while (recv(ends[i], &byte, 1, 0) != 1);
            CHECK(byte == '*');
            if (i % 2 || left > 0) send_byte(ends[i]);
        }
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(ends.size(), task) * echoes_per_connection; });
}

static awaitable<void> serve(tcp::socket socket) {
    for (char bytes[echo_room];;) {
        std::size_t length = co_await socket.async_read_some(asio::buffer(bytes), use_awaitable);
        co_await asio::async_write(socket, asio::buffer(bytes, length), use_awaitable);
    }
}

template <std::size_t bytes> static double echo(const Run &run) {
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
        char message[bytes] = {42}, reply[echo_room];
        for (std::uint64_t n = 0; n < echoes_per_connection; n++) {
            co_await asio::async_write(clients[i], asio::buffer(message), use_awaitable);
            std::size_t length = 0;
            while (length < bytes) length += co_await clients[i].async_read_some(asio::buffer(reply) + length, use_awaitable);
            CHECK(length == bytes && reply[0] == 42);
        }
        co_return i;
    };
    return measure(run, [&] { return context.coroutines(run.size, task) * echoes_per_connection; });
}

static double accept(const Run &run) {
    Context context(run);
    tcp::acceptor acceptor(context.io, {asio::ip::address_v4::loopback(), 0});
    const tcp::endpoint address = acceptor.local_endpoint();
    auto task = [&](std::uint64_t serving) -> Numbered {
        for (std::uint64_t i = 0; i < run.size; i++) {
            if (serving) {
                co_await acceptor.async_accept(use_awaitable);
            } else {
                tcp::socket client(context.io);
                co_await client.async_connect(address, use_awaitable);
                char byte[1];
                asio::error_code error;
                co_await client.async_read_some(asio::buffer(byte), asio::redirect_error(use_awaitable, error));
                CHECK(error == asio::error::eof);
            }
        }
        co_return serving;
    };
    return measure(run, [&] { return context.coroutines(2, task), run.size; });
}

int main(int count, char **arguments) {
    return run_workload(count, arguments, {
        {"batch", post}, {"spawn", spawn}, {"yield", yield}, {"timers", timers}, {"start_stop", start_stop},
        {"call", call}, {"timeout", timeout}, {"when_all", when_all},
        {"channel", channel}, {"channel_4_kib", channel_4_kib}, {"channel_from_thread", channel_from_thread},
        {"request_reply", request_reply},
        {"readiness", readiness}, {"echo", echo<echo_bytes>}, {"echo_16_kib", echo<large_echo_bytes>}, {"accept", accept},
    });
}
