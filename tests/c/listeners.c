/* Listening, accepting, connecting and looking names up. */
#include "io.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

static rt_address address_of(rt_listener *listener) {
    rt_address address;
    OK(rt_listener_address(listener, &address));
    return address;
}

static rt_stream *dial(rt_runtime *runtime, rt_listener *listener) {
    rt_address address = address_of(listener);
    rt_stream *client;
    OK(rt_connect_wait(runtime, address.host, address.port, LONG, &client));
    return client;
}

static void accept_and_talk(rt_listener *listener, rt_stream *client) {
    rt_stream *server;
    OK(rt_accept_wait(listener, LONG, &server));
    say(client, "hello");
    hear(server, "hello");
    rt_stream_free(server);
    hear_the_end(client);
    rt_stream_free(client);
}

static void options_reach_the_socket(rt_runtime *runtime) {
    rt_listener *first, *second;
    socklen_t size;
    int fd, only = 0;
    OK(rt_listen_with(runtime, "127.0.0.1", 0, RT_BIND_REUSE_PORT, 7, &first));
    OK(rt_listener_fd(first, &fd));
#ifdef __linux__
    /* Linux gives a listener's backlog in this field. */
    struct tcp_info info;
    size = sizeof info;
    CHECK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_sacked == 7);
#endif
    uint16_t port = address_of(first).port;
    CHECK(rt_listen(runtime, "127.0.0.1", port, &second) == RT_E_IO && errno == EADDRINUSE);
    OK(rt_listen_with(runtime, "127.0.0.1", port, RT_BIND_REUSE_PORT, 0, &second));
    rt_listener_free(first);
    accept_and_talk(second, dial(runtime, second));
    rt_listener_free(second);
    CHECK(refused(rt_listen_with(runtime, "127.0.0.1", 0, 4, 0, &first), "RT_BIND_"));

    /* IPv4's loopback address in IPv6's form can be bound only without the flag. */
    if (rt_listen(runtime, "::ffff:127.0.0.1", 0, &first) != RT_OK) {
        puts("this system has no sockets for both families");
        return;
    }
    size = sizeof only;
    OK(rt_listener_fd(first, &fd));
    CHECK(getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only, &size) == 0 && !only);
    EQUAL(rt_listen_with(runtime, "::ffff:127.0.0.1", 0, RT_BIND_IPV6_ONLY, 0, &second), RT_E_IO);
    rt_listener_free(first);
}

static void a_unix_listener_gives_the_same_streams(rt_runtime *runtime) {
    scratch place = new_scratch();
    char too_long[200] = "";
    rt_listener *listener, *second;
    rt_address address;
    CHECK(failed_with(DO(rt_connect_unix, runtime, place.path), ENOENT));
    OK(rt_listen_unix(runtime, place.path, 0, &listener));
    CHECK(rt_listen_unix(runtime, place.path, 0, &second) == RT_E_IO && errno == EADDRINUSE);
    EQUAL(rt_listener_address(listener, &address), RT_E_INVALID);
    accept_and_talk(listener, DO(rt_connect_unix, runtime, place.path).value);
    EQUAL(rt_listen_unix(runtime, "", 0, &second), RT_E_INVALID);
    memset(too_long, 'x', sizeof too_long - 1);
    EQUAL(rt_listen_unix(runtime, too_long, 0, &second), RT_E_INVALID);
    EQUAL(DO(rt_connect_unix, runtime, too_long).status, RT_E_INVALID);
    rt_listener_free(listener);
    remove_scratch(&place);
}

static void a_socket_is_adopted_once_it_listens_and_else_stays_the_caller_s(rt_runtime *runtime) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    rt_listener *listener;
    EQUAL(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    CHECK(refused(rt_listener_adopt(runtime, fd, &listener), "not listening"));
    CHECK(rt_listener_adopt(runtime, -1, &listener) == RT_E_IO && errno == EBADF);
    EQUAL(listen(fd, 1), 0);
    OK(rt_listener_adopt(runtime, fd, &listener));
    accept_and_talk(listener, dial(runtime, listener));
    rt_listener_free(listener);
}

static void a_close_ends_accepts_and_frees_the_port(rt_runtime *runtime) {
    rt_listener *listener;
    rt_stream *stream;
    OK(rt_listen(runtime, "127.0.0.1", 0, &listener));
    EQUAL(rt_accept_wait(listener, MS, &stream), RT_E_TIMEOUT);
    rt_op *first = waiting(OP(rt_accept, listener)), *second = waiting(OP(rt_accept, listener));
    int open = count_descriptors();
    rt_listener_close(listener);
    EQUAL(count_descriptors(), open - 1);
    EQUAL(settle(second).status, RT_E_CLOSED);
    EQUAL(settle(first).status, RT_E_CLOSED);
    CHECK(rt_accept_wait(listener, LONG, &stream) == RT_E_CLOSED && !stream);
    rt_listener_free(listener);
}

static void accepting_outlasts_a_lack_of_descriptors_and_does_not_spin(rt_runtime *runtime) {
    rt_listener *listener;
    rt_stream *server;
    struct rlimit usual, low;
    int spare[64], count = 0;
    OK(rt_listen(runtime, "127.0.0.1", 0, &listener));
    /* One would do, but under Valgrind each accept that fails uses a connection up. */
    enum { CLIENTS = 8 };
    rt_stream *clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) clients[i] = dial(runtime, listener);
    EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
    low = usual, low.rlim_cur = 64;
    EQUAL(setrlimit(RLIMIT_NOFILE, &low), 0);
    while ((spare[count] = open("/dev/null", O_RDONLY)) >= 0) count++;

    int64_t start = rt_now();
    CHECK(failed_with(DO(rt_accept, listener), EMFILE));
    CHECK(failed_with(DO(rt_accept, listener), EMFILE));
    CHECK(rt_now() - start >= 20 * MS);
    EQUAL(rt_accept_wait(listener, 50 * MS, &server), RT_E_TIMEOUT);
    while (count) close(spare[--count]);
    EQUAL(setrlimit(RLIMIT_NOFILE, &usual), 0);
    OK(rt_accept_wait(listener, LONG, &server));
    rt_stream_free(server);
    for (int i = 0; i < CLIENTS; i++) rt_stream_free(clients[i]);
    rt_listener_free(listener);
}

static void a_lookup_gives_numeric_addresses(rt_runtime *runtime) {
    rt_address found[2] = {{"", 0}, {"untouched", 0}};
    rt_stream *stream;
    rt_op *op;
    EQUAL(DO(rt_lookup, runtime, "localhost", 80, found, 1).size, 1);
    CHECK(!strcmp(found[0].host, "127.0.0.1") || !strcmp(found[0].host, "::1"));
    CHECK(found[0].port == 80 && !strcmp(found[1].host, "untouched"));
    EQUAL(DO(rt_lookup, runtime, "fe80::1%1", 0, found, 2).size, 1);
    CHECK(!strcmp(found[0].host, "fe80::1%1"));
    /* The resolver refuses a name with spaces without asking a server. */
    EQUAL(DO(rt_lookup, runtime, "not a host", 0, found, 2).status, RT_E_UNKNOWN_HOST);
    EQUAL(rt_connect_wait(runtime, "not a host", 0, LONG, &stream), RT_E_UNKNOWN_HOST);
    CHECK(refused(rt_lookup(runtime, "localhost", 0, found, 0, &op), "at least 1"));
    EQUAL(rt_lookup(runtime, "localhost", 0, NULL, 1, &op), RT_E_INVALID);
}

static void *listen_by_name(void *runtime) {
    rt_listener *listener;
    OK(rt_listen(runtime, "localhost", 0, &listener));
    accept_and_talk(listener, dial(runtime, listener));
    rt_listener_free(listener);
    return NULL;
}

static void a_fiber_may_listen_on_a_name(rt_runtime *runtime) {
    rt_task *task;
    OK(rt_spawn_fiber(runtime, NULL, listen_by_name, runtime, &task));
    finish(task);
}

int main(void) {
    RUN_BOTH(options_reach_the_socket);
    RUN_BOTH(a_unix_listener_gives_the_same_streams);
    RUN_BOTH(a_socket_is_adopted_once_it_listens_and_else_stays_the_caller_s);
    RUN_BOTH(a_close_ends_accepts_and_frees_the_port);
    RUN_BOTH(accepting_outlasts_a_lack_of_descriptors_and_does_not_spin);
    RUN_BOTH(a_lookup_gives_numeric_addresses);
    RUN_BOTH(a_fiber_may_listen_on_a_name);
    return 0;
}
