/* A runtime with no threads of its own, inside a libuv loop. Link with -luv.
 *
 * A libuv timer sends messages, and an rt callback receives them. Both run on the loop's thread, so
 * each may call the other's library and they need no lock.
 */
#define _POSIX_C_SOURCE 200809L
#include <rt.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#define BEATS 3
#define MS INT64_C(1000000)

static rt_runtime *runtime;
static rt_sender *sender;
static rt_receiver *receiver;
static uv_poll_t watcher;
static uv_timer_t timer;
static intptr_t sent, received;

static void require(rt_status status) {
    if (status >= RT_OK) return;
    fprintf(stderr, "libuv_loop: %s\n", rt_status_message(status));
    exit(1);
}

/* This is all that the loop must do for the runtime. */
static void on_runtime_ready(uv_poll_t *handle, int status, int events) {
    (void)handle, (void)status, (void)events;
    require(rt_runtime_tick(runtime));
}

static void on_beat(uv_timer_t *handle) {
    printf("libuv sends %d\n", (int)++sent);
    require(rt_try_send(sender, (void *)sent));
    if (sent < BEATS) return;
    rt_sender_free(sender);
    uv_close((uv_handle_t *)handle, NULL);
}

static void on_farewell(void *arg, const rt_result *result) {
    (void)arg;
    require(result->status);
    puts("rt's timer ends the loop");
    uv_close((uv_handle_t *)&watcher, NULL);
}

static void on_message(void *arg, const rt_result *result);

static void receive(void) {
    rt_op *op;
    require(rt_recv(receiver, &op));
    require(rt_op_then(op, runtime, on_message, NULL, NULL));
}

static void on_message(void *arg, const rt_result *result) {
    rt_op *op;
    (void)arg;
    if (result->status == RT_OK) {
        received = (intptr_t)result->value;
        printf("rt receives %d\n", (int)received);
        receive();
    } else {
        require(rt_sleep(runtime, 5 * MS, &op));
        require(rt_op_then(op, runtime, on_farewell, NULL, NULL));
    }
}

int main(void) {
    rt_options options = {.size = sizeof options, .flavor = RT_FLAVOR_CURRENT_THREAD};
    uv_loop_t loop;
    int fd;
    require(rt_runtime_new(&options, &runtime));
    require(rt_runtime_fd(runtime, &fd));
    require(rt_channel_new(BEATS, NULL, &sender, &receiver));
    receive();

    if (uv_loop_init(&loop) || uv_poll_init(&loop, &watcher, fd) ||
        uv_poll_start(&watcher, UV_READABLE, on_runtime_ready) || uv_timer_init(&loop, &timer) ||
        uv_timer_start(&timer, on_beat, 5, 5) || uv_run(&loop, UV_RUN_DEFAULT) ||
        uv_loop_close(&loop))
        return 1;

    rt_receiver_free(receiver);
    rt_runtime_free(runtime);
    return received == BEATS ? 0 : 1;
}
