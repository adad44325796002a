/* A reverse proxy: idle timeouts, a connection limit, a log, a child, and a stop on SIGTERM. */
#include <err.h>
#include <fcntl.h>
#include <rt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static rt_runtime *rt;
static rt_stream *log_file;
static int64_t backend_port, idle_ns;
typedef struct { rt_stream *from, *to; rt_sender *activity; } flow;

static void must(rt_status status) {
    if (status != RT_OK) (status == RT_E_IO ? err : errx)(1, "%s", rt_last_error());
}

static void *pump(void *arg) {
    flow *f = arg;
    char data[16384];
    for (size_t size; rt_read_wait(f->from, data, sizeof data, RT_FOREVER, &size) == RT_OK &&
                      size > 0 && rt_write_wait(f->to, data, size, RT_FOREVER, NULL) == RT_OK;)
        rt_try_send(f->activity, NULL);
    rt_stream_shutdown(f->to);
    rt_sender_free(f->activity); /* The channel closes once both pumps have ended. */
    return NULL;
}

/* Serves one client at a time, so the limit on connections is the number of these fibers. */
static void *serve(void *listener) {
    for (flow up; rt_accept_wait(listener, RT_FOREVER, &up.from) == RT_OK;) {
        rt_receiver *activity;
        must(rt_channel_new(1, NULL, &up.activity, &activity));
        rt_connect_wait(rt, "127.0.0.1", backend_port, idle_ns, &up.to); /* NULL fails each call. */
        flow down = {up.to, up.from, rt_sender_clone(up.activity)};
        must(rt_spawn_fiber(rt, NULL, pump, &up, NULL));
        must(rt_spawn_fiber(rt, NULL, pump, &down, NULL));
        while (rt_recv_wait(activity, idle_ns, NULL) == RT_OK) continue; /* Until done, or idle. */
        rt_stream_close(up.from);
        rt_stream_close(up.to);
        while (rt_recv_wait(activity, RT_FOREVER, NULL) == RT_OK) continue; /* Outlast the pumps. */
        if (rt_write_wait(log_file, up.to ? "served\n" : "failed\n", 7, RT_FOREVER, NULL) != RT_OK)
            warn("log");
        rt_receiver_free(activity);
        rt_stream_free(up.from);
        rt_stream_free(up.to);
    }
    return NULL;
}

int main(int argc, const char **argv) {
    int limit = argc < 7 ? 0 : atoi(argv[4]);
    if (limit < 1) errx(2, "usage: proxy PORT BACKEND_PORT IDLE_MS LIMIT LOG COMMAND [ARG...]");
    backend_port = atoi(argv[2]);
    idle_ns = atoll(argv[3]) * 1000000;
    int log_fd = open(argv[5], O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (log_fd < 0) err(1, "%s", argv[5]);
    rt_listener *listener;
    rt_address address;
    rt_signal *term;
    rt_process *backend;
    rt_task *servers[limit];
    rt_op *stop, *exited;
    must(rt_runtime_new(NULL, &rt));
    must(rt_stream_adopt(rt, log_fd, &log_file));
    must(rt_listen(rt, "127.0.0.1", atoi(argv[1]), &listener));
    must(rt_listener_address(listener, &address));
    must(rt_signal_new(rt, SIGTERM, &term));
    must(rt_process_spawn(rt, argv + 6, NULL, &backend));
    for (int i = 0; i < limit; i++) must(rt_spawn_fiber(rt, NULL, serve, listener, &servers[i]));
    if (printf("%d\n", address.port) < 0 || fflush(stdout) != 0) warn("stdout");
    must(rt_signal_recv(term, &stop));
    must(rt_op_wait(stop, RT_FOREVER, NULL));
    rt_listener_close(listener); /* Each server finishes its connection, and then returns. */
    for (int i = 0; i < limit; i++) must(rt_join(servers[i], RT_FOREVER, NULL));
    must(rt_process_kill(backend, SIGTERM));
    must(rt_process_exited(backend, &exited));
    exit(rt_op_wait(exited, RT_FOREVER, NULL) != RT_OK); /* Nothing has to be freed first. */
}
