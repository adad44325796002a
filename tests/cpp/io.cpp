// Streams of every kind, UDP, names, signals and child processes.
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "check.hpp"

#define CHECK_FAILS(statement, expected) CHECK_THROWS(statement, rt::error, e.status() == expected)
#define CHECK_REFUSED(statement, expected) CHECK_THROWS(statement, std::system_error, e.code() == std::errc::expected)

static char directory[] = "/tmp/rt-io-XXXXXX";

static std::pair<rt::stream, rt::stream> piped() {
    int ends[2];
    CHECK(pipe(ends) == 0);
    return {rt::stream::adopt(ends[0]), rt::stream::adopt(ends[1])};
}

static rt::task<std::string> read_to_end(rt::stream stream) {
    std::string received;
    char buffer[256];
    while (std::size_t size = co_await stream.read(buffer)) received.append(buffer, size);
    co_return received;
}

static rt::task<> a_record_is_taken_whole_or_not_at_all() {
    auto [reader, writer] = piped();
    char four[4], line[8];
    co_await writer.write_all("ab");
    CHECK(!co_await rt::timeout(1ms, reader.read_exact(four)));
    co_await writer.write_all("cdone\r\ntail");
    writer.close();
    co_await reader.read_exact(four);
    CHECK(std::string_view(four, 4) == "abcd");
    CHECK_REFUSED(co_await reader.read_until(four, "\r\n"), message_size)
    auto reading = reader.read_until(line, std::string("\r\n"));
    CHECK(co_await reading == 5 && std::string_view(line, 5) == "one\r\n");
    CHECK_FAILS(co_await reader.read_until(line, "\r\n"), RT_E_CLOSED)
    CHECK_FAILS(co_await reader.read_exact(line), RT_E_CLOSED)
    CHECK(co_await read_to_end(reader) == "tail");
    CHECK(co_await reader.read_until(line, "\r\n") == 0);
}

static rt::task<> a_vectored_write_owns_its_temporaries() {
    auto [reader, writer] = piped();
    std::string text(40, 'x');
    std::vector<std::string> named(2, text);
    auto listed = writer.write_vectored("<", text + "1", std::string("2"), text, std::vector<char>(1, '>'));
    auto container = writer.write_vectored(std::vector<std::string>(2, text + "3"));
    std::vector<std::string> reuses_the_memory(4, std::string(41, 'y'));
    co_await rt::spawn(std::move(listed));
    co_await container;
    co_await writer.write_vectored(named);
    co_await writer.write_vectored(text + "4", "5");
    co_await writer.write_vectored(std::vector<std::string_view>());
    writer.shutdown();
    CHECK(named[0] == text);
    CHECK(co_await read_to_end(reader) ==
          "<" + text + "12" + text + ">" + text + "3" + text + "3" + text + text + text + "45");
}

static rt::task<> closing_ends_the_waits() {
    auto [reader, writer] = piped();
    rt::listener listener("127.0.0.1", 0);
    rt::udp_socket udp("127.0.0.1", 0);
    char byte[1];
    auto reading = rt::spawn(reader.read(byte));
    auto accepting = rt::spawn(listener.accept());
    auto receiving = rt::spawn(udp.recv(byte));
    reader.close(), listener.close(), udp.close();
    CHECK_FAILS(co_await reading, RT_E_CLOSED)
    CHECK_FAILS(co_await accepting, RT_E_CLOSED)
    CHECK_FAILS(co_await receiving, RT_E_CLOSED)
}

static rt::task<> listeners_share_a_port_or_have_a_path() {
    rt::listener first("127.0.0.1", 0, {.reuse_port = true, .backlog = 4});
    rt::listener second("127.0.0.1", first.local_address().port, {.reuse_port = true});
    CHECK_REFUSED(rt::listener("127.0.0.1", first.local_address().port), address_in_use)

    std::string path = directory + std::string("/socket");
    auto listener = rt::listener::adopt(dup(rt::listener::bind_unix(path).fd()));
    auto [client, server] = co_await rt::when_all(rt::stream::connect_unix(path), listener.accept());
    co_await client.write_all("local");
    client.shutdown();
    CHECK(co_await read_to_end(server) == "local" && unlink(path.c_str()) == 0);
}

static rt::task<> a_datagram_names_its_sender() {
    rt::udp_socket server("127.0.0.1", 0, {.reuse_port = true});
    auto client = rt::udp_socket::adopt(socket(AF_INET, SOCK_DGRAM, 0));
    auto found = co_await rt::lookup("127.0.0.1", server.local_address().port);
    CHECK(found.size() == 1 && found[0] == server.local_address());
    char buffer[4];
    auto receiving = rt::spawn(server.recv_from(buffer));
    client.connect(found[0].host, found[0].port);
    co_await client.send(std::string("ping"));
    auto [size, from] = co_await receiving;
    CHECK(std::string_view(buffer, size) == "ping" && from == client.local_address());
    co_await server.send_to("too long", from.host, from.port);
    co_await server.send_to("ok", "127.0.0.1", from.port);
    CHECK_REFUSED(co_await client.recv(buffer), message_size)
    CHECK(co_await client.recv(buffer) == 2);
    CHECK_FAILS(client.connect(std::string(64, '1'), 1), RT_E_INVALID)
}

static rt::task<> a_file_has_a_position_and_offsets() {
    std::string path = directory + std::string("/file");
    CHECK_REFUSED(co_await rt::stream::open(path, O_RDONLY), no_such_file_or_directory)
    auto file = co_await rt::stream::open(path, O_RDWR | O_CREAT, 0600);
    co_await file.write_all("abc");
    auto writing = file.write_at(std::string("B"), 1);
    co_await writing;
    co_await file.write_all("d");
    co_await file.sync();
    char buffer[8];
    CHECK(co_await file.read_at(buffer, 1) == 3 && std::string_view(buffer, 3) == "Bcd");
    CHECK(unlink(path.c_str()) == 0);
}

static rt::task<> a_borrowed_watch_lets_go_as_it_ends() {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    std::optional watch = rt::fd_watch::borrow(ends[0]);
    CHECK(co_await watch->ready(RT_WATCH_READ | RT_WATCH_WRITE) == RT_WATCH_WRITE);
    auto waiting = watch->readable();
    watch.reset();
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
    CHECK_FAILS(co_await waiting, RT_E_CLOSED)
}

// It raises the signal on this thread, since ThreadSanitizer puts off the handler of one that is waiting.
static void a_signal_is_kept_until_it_is_awaited(rt::runtime &runtime) {
    rt::signal_watch watch(SIGUSR1, runtime);
    CHECK(!watch.recv().wait_for(1ms));
    CHECK(raise(SIGUSR1) == 0);
    runtime.block_on(watch.recv());
    CHECK_FAILS(rt::signal_watch(SIGKILL, runtime), RT_E_INVALID)
}

static rt::task<> a_child_has_its_pipes_and_settings() {
    std::vector<std::string> env{"WORD=set"};
    rt::process child({"/bin/sh", "-c", "read line; echo $line $WORD; pwd >&2; exit 3"},
                      {.cwd = "/", .env = &env, .input = rt::process::piped, .output = rt::process::piped,
                       .errors = rt::process::piped});
    co_await child.input.write_all("got\n");
    CHECK(co_await read_to_end(child.output) == "got set\n");
    CHECK(co_await read_to_end(child.errors) == "/\n");
    int status = co_await child.exited();
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);

    rt::process empty({"cat"}, {.input = rt::process::null, .output = rt::process::piped});
    CHECK(co_await read_to_end(empty.output) == "");
    CHECK(co_await empty.exited() == 0);
    CHECK_FAILS(empty.input.shutdown(), RT_E_INVALID)

    rt::process waiting({"cat"}, {.input = rt::process::piped, .new_group = true});
    CHECK(getpgid(waiting.id()) == waiting.id());
    waiting.kill(SIGTERM);
    status = co_await waiting.exited();
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    CHECK_FAILS(rt::process({"echo", std::string(1, '\0')}), RT_E_INVALID)
}

int main() {
    // First, or the thread for signals would reuse another's stack, and valgrind.supp would not match it.
    RUN(a_signal_is_kept_until_it_is_awaited);
    CHECK(mkdtemp(directory));
    RUN(a_record_is_taken_whole_or_not_at_all);
    RUN(a_vectored_write_owns_its_temporaries);
    RUN(closing_ends_the_waits);
    RUN(listeners_share_a_port_or_have_a_path);
    RUN(a_datagram_names_its_sender);
    RUN(a_file_has_a_position_and_offsets);
    RUN(a_borrowed_watch_lets_go_as_it_ends);
    RUN(a_child_has_its_pipes_and_settings);
    CHECK(rmdir(directory) == 0);
}
