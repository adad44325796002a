/* TCP on the loopback interface, and the readiness of the host's own descriptors. */
#include "check.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/stat.h>

typedef struct link_ends {
    rt_listener *listener;
    rt_tcp *client, *server;
} link_ends;

static link_ends open_link(rt_runtime *runtime) {
    link_ends ends;
    OK(rt_listen(runtime, "127.0.0.1", 0, &ends.listener));
    connect_pair(runtime, ends.listener, &ends.client, &ends.server);
    return ends;
}

static void close_link(link_ends ends) {
    rt_tcp_free(ends.client);
    rt_tcp_free(ends.server);
    rt_listener_free(ends.listener);
}

static rt_result read_some(rt_tcp *tcp, void *buffer, size_t size) {
    rt_op *op;
    OK(rt_tcp_read(tcp, buffer, size, &op));
    return settle(op);
}

static rt_result write_some(rt_tcp *tcp, const char *text) {
    rt_op *op;
    OK(rt_tcp_write(tcp, text, strlen(text), &op));
    return settle(op);
}

static void bytes_go_both_ways_until_a_shutdown(rt_runtime *runtime) {
    link_ends ends = open_link(runtime);
    char buffer[16];
    EQUAL(write_some(ends.client, "ping").size, 4);
    EQUAL(write_some(ends.client, "").status, RT_OK);
    OK(rt_tcp_shutdown(ends.client));
    CHECK(read_some(ends.server, buffer, sizeof buffer).size == 4 && !memcmp(buffer, "ping", 4));
    rt_result end = read_some(ends.server, buffer, sizeof buffer);
    CHECK(end.status == RT_OK && end.size == 0);
    EQUAL(write_some(ends.server, "pong").size, 4);
    CHECK(read_some(ends.client, buffer, sizeof buffer).size == 4 && !memcmp(buffer, "pong", 4));
    close_link(ends);
}

static void a_connection_tells_its_addresses_and_takes_options(rt_runtime *runtime) {
    link_ends ends = open_link(runtime);
    rt_address local, peer;
    int fd, nodelay = 0;
    socklen_t size = sizeof nodelay;
    OK(rt_tcp_local_address(ends.client, &local));
    OK(rt_tcp_peer_address(ends.server, &peer));
    CHECK(!strcmp(peer.host, "127.0.0.1") && peer.port != 0 && peer.port == local.port);
    OK(rt_tcp_set_nodelay(ends.client, true));
    rt_tcp_free(rt_tcp_clone(ends.client));
    OK(rt_tcp_fd(ends.client, &fd));
    CHECK(getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &nodelay, &size) == 0 && nodelay);
    close_link(ends);
}

enum { LARGE = 6 << 20 };

static void check_all_written(void *data, const rt_result *result) {
    CHECK(result->status == RT_OK && result->size == LARGE);
    free(data);
}

static void whole_writes_do_not_interleave(rt_runtime *runtime) {
    static char buffer[1 << 16];
    link_ends ends = open_link(runtime);
    int changes = 0;
    char last = 0;
    for (int i = 0; i < 2; i++) {
        void *data = memset(malloc(LARGE), 'a' + i, LARGE);
        rt_op *op;
        OK(rt_tcp_write_all(ends.client, data, LARGE, &op));
        OK(rt_op_then(op, runtime, check_all_written, data, NULL));
    }
    rt_tcp_free(ends.client);
    ends.client = NULL;
    size_t total = 0;
    for (size_t size; (size = read_some(ends.server, buffer, sizeof buffer).size); total += size)
        for (size_t i = 0; i < size; i += 512) {
            changes += buffer[i] != last;
            last = buffer[i];
        }
    CHECK(total == 2 * LARGE && changes == 2);
    close_link(ends);
}

static void a_freed_read_takes_nothing_and_leaves_its_buffer(rt_runtime *runtime) {
    link_ends ends = open_link(runtime);
    char abandoned[4] = "", buffer[4];
    rt_op *op;
    OK(rt_tcp_read(ends.server, abandoned, sizeof abandoned, &op));
    EQUAL(rt_op_wait(op, MS, NULL), RT_E_TIMEOUT);
    write_some(ends.client, "x");
    rt_op_free(op);
    CHECK(read_some(ends.server, buffer, sizeof buffer).size == 1 && abandoned[0] == 0);
    close_link(ends);
}

static void a_write_to_a_closed_peer_is_an_error_and_no_signal(rt_runtime *runtime) {
    link_ends ends = open_link(runtime);
    rt_result result;
    signal(SIGPIPE, SIG_DFL);
    rt_tcp_free(ends.server);
    ends.server = NULL;
    while ((result = write_some(ends.client, "anyone?")).os_error != EPIPE) sched_yield();
    EQUAL(result.status, RT_E_IO);
    close_link(ends);
}

static void a_connection_that_nobody_takes_is_closed(rt_runtime *runtime) {
    rt_listener *listener;
    rt_address address;
    rt_op *op;
    char byte;
    OK(rt_listen(runtime, "localhost", 0, &listener));
    OK(rt_listener_address(listener, &address));
    OK(rt_connect(runtime, "localhost", address.port, &op));
    rt_tcp *client = settle(op).value;
    OK(rt_accept(listener, &op));
    rt_listener_free(listener);
    OK(rt_op_wait(op, RT_FOREVER, NULL));
    rt_op_free(op);
    rt_result end = read_some(client, &byte, 1);
    CHECK(end.status == RT_OK && end.size == 0);
    rt_tcp_free(client);
}

static void *listen_on_a_name(void *arg) {
    rt_listener *listener;
    (void)arg;
    return number(rt_listen(rt_runtime_current(), "localhost", 0, &listener));
}

static void failures_name_their_cause(rt_runtime *runtime) {
    link_ends ends = open_link(runtime);
    rt_listener *second;
    rt_address address;
    rt_op *op;
    OK(rt_listener_address(ends.listener, &address));
    EQUAL(rt_listen(runtime, address.host, address.port, &second), RT_E_IO);
    EQUAL(errno, EADDRINUSE);

    /* The client's own port is ours, and nothing listens on it. */
    OK(rt_tcp_local_address(ends.client, &address));
    OK(rt_connect(runtime, address.host, address.port, &op));
    rt_result result = settle(op);
    CHECK(result.status == RT_E_IO && result.os_error == ECONNREFUSED && !result.value);

    /* The resolver refuses a name with spaces without asking a server. */
    EQUAL(rt_listen(runtime, "not a host", 0, &second), RT_E_UNKNOWN_HOST);
    OK(rt_connect(runtime, "not a host", address.port, &op));
    EQUAL(settle(op).status, RT_E_UNKNOWN_HOST);

    EQUAL(run_inside(runtime, listen_on_a_name, NULL), RT_E_WOULD_DEADLOCK);
    EQUAL(rt_listen(runtime, NULL, 0, &second), RT_E_INVALID);
    EQUAL(rt_connect(runtime, NULL, 0, &op), RT_E_INVALID);
    EQUAL(rt_tcp_read(ends.client, &address, 0, &op), RT_E_INVALID);
    EQUAL(rt_tcp_read(ends.client, NULL, 1, &op), RT_E_INVALID);
    EQUAL(rt_tcp_write(ends.client, "", SIZE_MAX, &op), RT_E_INVALID);
    EQUAL(rt_tcp_write(NULL, "", 1, &op), RT_E_INVALID);
    close_link(ends);
}

static void sockets_outlive_their_runtime_and_fail(uint32_t flavor) {
    rt_runtime *runtime = new_runtime(flavor);
    link_ends ends = open_link(runtime);
    rt_op *ops[4];
    rt_address address;
    char byte;
    OK(rt_listener_address(ends.listener, &address));
    OK(rt_tcp_read(ends.server, &byte, 1, &ops[0]));
    EQUAL(rt_op_wait(ops[0], MS, NULL), RT_E_TIMEOUT);
    OK(rt_accept(ends.listener, &ops[1]));
    OK(rt_connect(runtime, address.host, address.port, &ops[2]));
    OK(rt_connect(runtime, "localhost", address.port, &ops[3]));
    rt_runtime_free(runtime);
    for (int i = 0; i < 4; i++) EQUAL(settle(ops[i]).status, RT_E_SHUTDOWN);
    close_link(ends);
}

static rt_status wait_until(rt_status (*ready)(rt_watch *, rt_op **), rt_watch *watch,
                            int64_t timeout) {
    rt_op *op;
    OK(ready(watch, &op));
    rt_status status = rt_op_wait(op, timeout, NULL);
    rt_op_free(op);
    return status;
}

static void a_watch_reports_the_level_and_a_hang_up(rt_runtime *runtime) {
    static char block[4096];
    rt_watch *reader, *writer;
    int ends[2];
    EQUAL(pipe(ends), 0);
    set_on_both(ends, F_SETFL, O_NONBLOCK);
    OK(rt_watch_new(runtime, ends[0], &reader));
    OK(rt_watch_new(runtime, ends[1], &writer));
    EQUAL(wait_until(rt_watch_readable, reader, MS), RT_E_TIMEOUT);
    for (int round = 0; round < 2; round++) {
        OK(wait_until(rt_watch_writable, writer, LONG));
        while (write(ends[1], block, sizeof block) > 0) {}
        EQUAL(wait_until(rt_watch_writable, writer, MS), RT_E_TIMEOUT);
        for (int i = 0; i < 2; i++) OK(wait_until(rt_watch_readable, reader, LONG));
        while (read(ends[0], block, sizeof block) > 0) {}
        EQUAL(wait_until(rt_watch_readable, reader, MS), RT_E_TIMEOUT);
    }
    rt_watch_free(writer);
    EQUAL(close(ends[1]), 0);
    OK(wait_until(rt_watch_readable, reader, LONG));
    rt_watch_free(reader);
    EQUAL(close(ends[0]), 0);
}

static void a_watch_forgets_a_hang_up_that_has_passed(rt_runtime *runtime) {
    char folder[] = "/tmp/rt-fifo-XXXXXX", path[64];
    rt_watch *watch;
    rt_completion completion;
    rt_cq *cq;
    rt_op *op;
    CHECK(mkdtemp(folder));
    sprintf(path, "%s/fifo", folder);
    EQUAL(mkfifo(path, 0600), 0);
    int reader = open(path, O_RDONLY | O_NONBLOCK);
    OK(rt_watch_new(runtime, reader, &watch));
    close(open(path, O_WRONLY));
    OK(wait_until(rt_watch_readable, watch, LONG));

    int writer = open(path, O_WRONLY);
    CHECK(remove(path) == 0 && remove(folder) == 0);
    EQUAL(wait_until(rt_watch_readable, watch, MS), RT_E_TIMEOUT);
    OK(rt_cq_new(&cq));
    OK(rt_watch_readable(watch, &op));
    OK(rt_cq_post(cq, op, NULL));
    EQUAL(rt_cq_next(cq, 0, &completion), RT_E_TIMEOUT);
    EQUAL(write(writer, "x", 1), 1);
    OK(rt_cq_next(cq, LONG, &completion));
    rt_op_free(op);
    rt_cq_free(cq);
    rt_watch_free(watch);
    close(writer);
    close(reader);
}

static void a_free_leaves_a_duplicate_of_the_socket_working(rt_runtime *runtime) {
    link_ends ends = open_link(runtime);
    int fd;
    char byte;
    OK(rt_tcp_fd(ends.client, &fd));
    fd = dup(fd);
    rt_tcp_free(ends.client);
    ends.client = NULL;
    EQUAL(send(fd, "x", 1, MSG_NOSIGNAL), 1);
    EQUAL(read_some(ends.server, &byte, 1).size, 1);
    close(fd);
    close_link(ends);
}

static void a_watch_refuses_what_cannot_be_watched(rt_runtime *runtime) {
    FILE *file = tmpfile();
    rt_watch *watch;
    EQUAL(rt_watch_new(runtime, -1, &watch), RT_E_IO);
    EQUAL(errno, EBADF);
    EQUAL(rt_watch_new(runtime, fileno(file), &watch), RT_E_IO);
    EQUAL(errno, EPERM);
    fclose(file);
}

int main(void) {
    RUN_BOTH(bytes_go_both_ways_until_a_shutdown);
    RUN_BOTH(a_connection_tells_its_addresses_and_takes_options);
    RUN_BOTH(whole_writes_do_not_interleave);
    RUN_BOTH(a_freed_read_takes_nothing_and_leaves_its_buffer);
    RUN_BOTH(a_write_to_a_closed_peer_is_an_error_and_no_signal);
    RUN_BOTH(a_connection_that_nobody_takes_is_closed);
    RUN_BOTH(failures_name_their_cause);
    RUN(sockets_outlive_their_runtime_and_fail(RT_FLAVOR_MULTI_THREAD));
    RUN(sockets_outlive_their_runtime_and_fail(RT_FLAVOR_CURRENT_THREAD));
    RUN_BOTH(a_watch_reports_the_level_and_a_hang_up);
    RUN_BOTH(a_watch_forgets_a_hang_up_that_has_passed);
    RUN_BOTH(a_free_leaves_a_duplicate_of_the_socket_working);
    RUN_BOTH(a_watch_refuses_what_cannot_be_watched);
    return 0;
}
