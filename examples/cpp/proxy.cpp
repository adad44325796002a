// A reverse proxy for a backend that it starts. On SIGTERM it lets its connections finish, and stops that too.
#include <fcntl.h>

#include <climits>
#include <csignal>
#include <iostream>
#include <rt.hpp>

static std::uint16_t backend_port;
static std::chrono::milliseconds idle_limit;

rt::task<> pump(rt::stream from, rt::stream to, const rt::ticker &idle) {
    char buffer[16384];
    while (std::size_t size = co_await from.read(buffer)) {
        idle.set(idle_limit);
        co_await to.write_all({buffer, size});
        idle.set(idle_limit);
    }
    to.shutdown();
}

rt::task<> relay(rt::stream client, const rt::ticker &idle) {
    auto backend = co_await rt::stream::connect("127.0.0.1", backend_port);
    co_await rt::when_all(pump(client, backend, idle), pump(backend, client, idle));
}

rt::task<> serve(rt::stream client, rt::stream log, rt::semaphore::permit) {
    rt::ticker idle;
    idle.set(idle_limit);
    auto end = co_await rt::as_result(rt::when_any(relay(client, idle), idle.tick()));
    std::string outcome = !end ? end.error().message() : end->index() == 0 ? "served" : "idle";
    co_await log.write_vectored(outcome, "\n");
    client.close();
}

rt::task<> accept_all(rt::listener listener, rt::semaphore places, rt::stream log) {
    for (;;) {
        auto place = co_await places.acquire();
        auto client = co_await rt::as_result(listener.accept());
        if (client) rt::spawn(serve(*client, log, std::move(place)));
    }
}

rt::task<> run(std::uint16_t port, std::uint32_t limit, std::string log_path, std::vector<std::string> command) {
    rt::signal_watch terminate(SIGTERM);
    rt::semaphore places(limit);
    auto log = co_await rt::stream::open(log_path, O_WRONLY | O_CREAT | O_APPEND);
    rt::listener listener("127.0.0.1", port);
    rt::process backend(command);
    std::cout << listener.local_address().port << std::endl;

    // The signal destroys the loop, and with it the listener.
    co_await rt::when_any(accept_all(std::move(listener), places, log), terminate.recv());
    auto all_finished = co_await places.acquire(limit);
    backend.kill(SIGTERM);
    co_await backend.exited();
}

static int number(const std::string &text, int least, int most) {
    char *end;
    long value = std::strtol(text.c_str(), &end, 10);
    if (!text.empty() && !*end && value >= least && value <= most) return int(value);
    throw std::out_of_range(text + " is not a number from " + std::to_string(least) + " to " + std::to_string(most));
}

int main(int argc, char **argv) try {
    if (argc < 7) {
        std::cerr << "usage: proxy LISTEN_PORT BACKEND_PORT IDLE_MS MAX_CONNECTIONS LOG_FILE COMMAND [ARG...]\n";
        return 2;
    }
    backend_port = std::uint16_t(number(argv[2], 1, 65535));
    idle_limit = std::chrono::milliseconds(number(argv[3], 1, INT_MAX));
    auto port = std::uint16_t(number(argv[1], 0, 65535));
    rt::runtime().block_on(run(port, number(argv[4], 1, INT_MAX), argv[5], {argv + 6, argv + argc}));
} catch (const std::exception &error) {
    std::cerr << "proxy: " << error.what() << '\n';
    return 1;
}
