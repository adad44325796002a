// An echo server that limits its connections, drops idle ones, and stops in order.
//
//     tcp_server        serves a few clients of its own, and stops
//     tcp_server PORT   serves 127.0.0.1:PORT until its standard input ends
#include <iostream>
#include <rt.hpp>

using namespace std::chrono_literals;

rt::task<> echo(rt::stream client, rt::semaphore::permit) {
    char buffer[4096];
    while (std::size_t size = (co_await rt::timeout(30s, client.read(buffer))).value_or(0)) {
        co_await client.write_all({buffer, size});
    }
}

rt::task<> serve(rt::listener listener, rt::cancellation_token stop) {
    constexpr unsigned limit = 100;
    rt::semaphore places(limit);
    while (auto place = co_await stop.run_until_cancelled(places.acquire())) {
        auto client = co_await stop.run_until_cancelled(rt::as_result(listener.accept()));
        if (!client) break;
        if (*client) {
            // A connection that fails ends only its own task, and is reported on stderr.
            rt::spawn(echo(std::move(**client), std::move(*place)));
        } else {
            // The process may be out of descriptors. The next accept pauses first, so this does not spin.
            std::cerr << "accept: " << client->error().message() << '\n';
        }
    }
    // Every place is free again once the last connection has ended.
    auto drained = co_await rt::timeout(5s, places.acquire(limit));
    std::cout << (drained ? "stopped\n" : "stopped, with connections still open\n");
}

rt::task<bool> call(rt::address server, std::string message) {
    auto stream = co_await rt::stream::connect(server.host, server.port);
    co_await stream.write_all(message);
    stream.shutdown();
    std::string reply;
    char buffer[64];
    while (std::size_t size = co_await stream.read(buffer)) reply.append(buffer, size);
    co_return reply == message;
}

rt::task<bool> call_many(rt::address server, int calls) {
    rt::task_set<bool> clients;
    for (int i = 0; i < calls; i++) clients.spawn(call(server, "hello from client " + std::to_string(i)));
    int echoed = 0;
    while (auto correct = co_await clients.join_next()) echoed += *correct;
    std::cout << echoed << " of " << calls << " clients got their echo\n";
    co_return echoed == calls;
}

int main(int count, char **arguments) try {
    unsigned long port = count > 1 ? std::stoul(arguments[1]) : 0;
    if (port > 65535) throw std::out_of_range("the port must be at most 65535");

    rt::runtime runtime;
    rt::listener listener("127.0.0.1", std::uint16_t(port), runtime);
    rt::address address = listener.local_address();
    std::cout << "listening on " << address.host << ':' << address.port << std::endl;

    rt::cancellation_token stop;
    auto server = runtime.spawn(serve(std::move(listener), stop));
    bool correct = true;
    if (count > 1) while (std::cin.get() != EOF) {}
    else correct = runtime.block_on(call_many(address, 120));
    stop.cancel();
    server.join();
    return correct ? 0 : 1;
} catch (const std::exception &error) {
    std::cerr << "tcp_server: " << error.what() << '\n';
    return 1;
}
