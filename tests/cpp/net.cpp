// TCP, descriptors, and a runtime inside the host's own loop.
#include <poll.h>
#include <unistd.h>

#include <array>

#include "check.hpp"

static rt::task<std::pair<rt::tcp_stream, rt::tcp_stream>> connected() {
    rt::tcp_listener listener("127.0.0.1", 0);
    auto [host, port] = listener.local_address();
    auto [client, server] = co_await rt::when_all(rt::tcp_stream::connect(host, port), listener.accept());
    CHECK(client.local_address() == server.peer_address());
    co_return {client, server};
}

static rt::task<> send_and_end(rt::tcp_stream stream, std::string_view text) {
    text.remove_prefix(co_await stream.write(text.substr(0, 10)));
    co_await stream.write_all(text);
    stream.shutdown();
}

static rt::task<> a_long_stream_arrives_whole() {
    auto [client, server] = co_await connected();
    std::string sent, received;
    for (int i = 0; i < 20'000; i++) sent += std::to_string(i) + std::string(400, ' ');
    client.set_nodelay(true);
    auto writer = rt::spawn(send_and_end(client, sent));
    char buffer[16384];
    while (std::size_t size = co_await server.read(buffer)) received.append(buffer, size);
    co_await writer;
    CHECK(received == sent);
}

static rt::task<> a_read_that_times_out_loses_nothing() {
    auto [client, server] = co_await connected();
    char buffer[1];
    CHECK(co_await rt::timeout(1ms, server.read(buffer)) == std::nullopt);
    co_await client.write_all("!");
    CHECK(co_await server.read(buffer) == 1);
    CHECK(buffer[0] == '!');
}

static rt::task<std::string> read_to_end(rt::tcp_stream stream) {
    std::string received;
    char buffer[16384];
    while (std::size_t size = co_await stream.read(buffer)) received.append(buffer, size);
    co_return received;
}

static rt::task<> writes_keep_the_order_in_which_they_were_handed_over() {
    auto [client, server] = co_await connected();
    auto reader = rt::spawn(read_to_end(server));
    rt::cancellation_token token;
    // The first fills the socket, so that some wait in line and others are written at once.
    std::string parts[] = {std::string(1 << 23, 'a'), "b", "c", "d", "e", "f"}, sent;
    for (int round = 0; round < 20; round++, parts[0] = "a") {
        auto a = rt::spawn(client.write_all(parts[0]));
        auto b = rt::spawn(rt::timeout(1h, client.write_all(parts[1])));
        auto c = rt::spawn(token.run_until_cancelled(client.write_all(parts[2])));
        auto d = rt::spawn(rt::when_all(client.write_all(parts[3]), client.write_all(parts[4])));
        co_await rt::when_all(client.write_all(parts[5]), client.write_all(parts[1]), a, b, c, d);
        sent += parts[0] + "bcdefb";
    }
    client.shutdown();
    CHECK(co_await reader == sent);
}

static rt::task<> a_write_owns_a_temporary() {
    auto [client, server] = co_await connected();
    std::string text(100, 'x');
    auto longer = client.write_all(text + "\n");
    auto shorter = client.write(std::string("short"));
    auto array = client.write_all(std::array{std::byte('!')});
    std::string reuses_the_memory(101, 'y');
    co_await longer;
    CHECK(co_await rt::spawn(std::move(shorter)) == 5);
    co_await array;
    co_await client.write_all(text + "?");
    client.shutdown();
    CHECK(co_await read_to_end(server) == text + "\nshort!" + text + "?");
}

static rt::task<> any_container_of_bytes_will_do() {
    auto [client, server] = co_await connected();
    std::vector<char> chars{'a', '\0'};
    const unsigned char raw[] = {'b', 0};
    const char unterminated[] = {'c'}, *pointer = "d";
    co_await rt::when_all(client.write_all(chars), client.write_all(raw), client.write_all(unterminated),
                          client.write_all(pointer), client.write_all("e"), client.write_all({raw, 1}),
                          client.write_all(std::vector<std::uint8_t>(1, 'f')));
    client.shutdown();
    std::vector<std::uint8_t> first(1);
    std::array<std::byte, 1> second;
    std::string third(1, ' ');
    co_await server.read(first);
    co_await server.read(second);
    co_await server.read({third.data(), 1});
    CHECK(first[0] == 'a' && second[0] == std::byte(0) && third == "b");
    CHECK(co_await read_to_end(server) == std::string("\0cdebf", 6));
}

static rt::task<> what_the_os_refuses_is_a_system_error() {
    rt::tcp_listener listener("127.0.0.1", 0);
    CHECK_THROWS(rt::tcp_listener("127.0.0.1", listener.local_address().port), std::system_error,
                 e.code() == std::errc::address_in_use)

    auto [client, server] = co_await connected();
    server.reset();
    CHECK_THROWS(for (;;) co_await client.write_all("anyone?"), std::system_error,
                 e.code() == std::errc::broken_pipe || e.code() == std::errc::connection_reset)
}

static rt::task<> a_pipe_is_watched() {
    int ends[2];
    CHECK(pipe(ends) == 0);
    {
        rt::fd_watch reader(ends[0]), writer(ends[1]);
        CHECK(co_await rt::timeout(1ms, reader.readable()) == std::nullopt);
        co_await writer.writable();
        CHECK(write(ends[1], "x", 1) == 1);
        co_await reader.readable();
    }
    close(ends[0]), close(ends[1]);
}

static void the_host_drives_a_runtime() {
    rt::runtime runtime({.current_thread = true});
    auto task = runtime.spawn(rt::sleep_for(2ms));
    while (!task.is_finished()) {
        pollfd ready{runtime.fd(), POLLIN, 0};
        CHECK(poll(&ready, 1, -1) == 1);
        while (runtime.tick()) {}
    }
    task.join();
}

int main() {
    RUN(a_long_stream_arrives_whole);
    RUN(a_read_that_times_out_loses_nothing);
    RUN(writes_keep_the_order_in_which_they_were_handed_over);
    RUN(a_write_owns_a_temporary);
    RUN(any_container_of_bytes_will_do);
    RUN(what_the_os_refuses_is_a_system_error);
    RUN(a_pipe_is_watched);
    the_host_drives_a_runtime();
}
