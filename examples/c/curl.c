/* libcurl's multi interface, driven by rt. Link with -lcurl.
 *
 * libcurl says which sockets and which time it is waiting for. Each becomes an op on a completion
 * queue, and one fiber passes the completions back. Only that fiber calls libcurl, so there is no
 * lock. The transfers go to a small HTTP server in this program.
 */
#include <curl/curl.h>
#include <rt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MS INT64_C(1000000)

static rt_runtime *runtime;

static void check(bool holds, const char *otherwise) {
    if (holds) return;
    fprintf(stderr, "curl: %s\n", otherwise);
    exit(1);
}

static void require(rt_status status) { check(status == RT_OK, rt_status_message(status)); }

/* The driver */

typedef struct {
    CURLM *multi;
    rt_cq *queue;
    rt_timer *timer;
    rt_op *tick;
} driver;

typedef struct {
    curl_socket_t fd;
    uint32_t events;
    rt_watch *watch;
    rt_op *ready;
} watched;

static void await_socket(driver *self, watched *socket) {
    rt_op_free(socket->ready);
    require(rt_watch_ready(socket->watch, socket->events, &socket->ready));
    require(rt_cq_post(self->queue, socket->ready, socket));
}

static void await_tick(driver *self) {
    rt_op_free(self->tick);
    require(rt_timer_tick(self->timer, &self->tick));
    require(rt_cq_post(self->queue, self->tick, NULL));
}

/* libcurl removes a socket before it closes it, so the watch can borrow the descriptor. */
static int on_socket(CURL *easy, curl_socket_t fd, int what, void *arg, void *assigned) {
    driver *self = arg;
    watched *socket = assigned;
    (void)easy;
    if (what == CURL_POLL_REMOVE) {
        if (!socket) return 0;
        rt_op_free(socket->ready);
        rt_watch_free(socket->watch);
        free(socket);
        return 0;
    }
    if (!socket) {
        check((socket = calloc(1, sizeof *socket)), "out of memory");
        socket->fd = fd;
        require(rt_watch_borrow(runtime, fd, &socket->watch));
        curl_multi_assign(self->multi, fd, socket);
    }
    socket->events = (what & CURL_POLL_IN ? RT_WATCH_READ : 0) |
                     (what & CURL_POLL_OUT ? RT_WATCH_WRITE : 0);
    await_socket(self, socket);
    return 0;
}

static int on_timer(CURLM *multi, long ms, void *arg) {
    driver *self = arg;
    (void)multi;
    require(rt_timer_set(self->timer, ms < 0 ? RT_FOREVER : ms * MS, 0));
    return 0;
}

static void driver_init(driver *self) {
    *self = (driver){.multi = curl_multi_init()};
    check(self->multi, "no multi handle");
    require(rt_cq_new(&self->queue));
    require(rt_timer_new(runtime, &self->timer));
    await_tick(self);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERDATA, self);
}

/* Tells libcurl of one event, and gives the number of transfers that are still running. */
static int driver_step(driver *self) {
    rt_completion done;
    curl_socket_t fd = CURL_SOCKET_TIMEOUT;
    int events = 0, running;
    require(rt_cq_next(self->queue, RT_FOREVER, &done));
    require(done.result.status);
    watched *socket = done.tag;
    if (socket) {
        fd = socket->fd;
        events = (done.result.size & RT_WATCH_READ ? CURL_CSELECT_IN : 0) |
                 (done.result.size & RT_WATCH_WRITE ? CURL_CSELECT_OUT : 0);
        await_socket(self, socket); /* Now, since libcurl may remove the socket below. */
    } else {
        await_tick(self);
    }
    CURLMcode code = curl_multi_socket_action(self->multi, fd, events, &running);
    check(code == CURLM_OK, curl_multi_strerror(code));
    return running;
}

static void driver_destroy(driver *self) {
    curl_multi_cleanup(self->multi);
    rt_op_free(self->tick);
    rt_timer_free(self->timer);
    rt_cq_free(self->queue);
}

/* The server. It answers GET /N with N letters, and ignores any other request. */

static char letters[1 << 20];

static void respond(rt_stream *client) {
    char text[1024] = "";
    size_t size;
    rt_op *op;
    require(rt_read_until(client, text, sizeof text - 1, "\r\n\r\n", 4, &op));
    rt_status status = rt_op_wait(op, RT_FOREVER, NULL);
    rt_op_free(op);
    if (status == RT_OK && sscanf(text, "GET /%zu ", &size) == 1 && size <= sizeof letters) {
        sprintf(text, "HTTP/1.0 200 OK\r\nContent-Length: %zu\r\n\r\n", size);
        rt_write_wait(client, text, strlen(text), RT_FOREVER, NULL);
        rt_write_wait(client, letters, size, RT_FOREVER, NULL);
    }
    rt_read_wait(client, text, 1, RT_FOREVER, &size); /* Until the client hangs up. */
}

static void *serve(void *listener) {
    rt_stream *client;
    while (rt_accept_wait(listener, RT_FOREVER, &client) == RT_OK) {
        respond(client);
        rt_stream_free(client);
    }
    return NULL;
}

/* The transfers */

#define TRANSFERS 4

static struct transfer {
    const char *path;
    long timeout_ms;
    CURLcode expected;
    size_t received;
} transfers[TRANSFERS] = {
    {"silence", 50, CURLE_OPERATION_TIMEDOUT, 0},
    {"5", 0, CURLE_OK, 0},
    {"70000", 0, CURLE_OK, 0},
    {"1000000", 0, CURLE_OK, 0},
};

static size_t on_data(char *data, size_t one, size_t size, void *arg) {
    struct transfer *transfer = arg;
    (void)one;
    check(memcmp(data, letters + transfer->received, size) == 0, "wrong bytes");
    transfer->received += size;
    return size;
}

static CURL *new_request(const rt_address *server, struct transfer *transfer) {
    char url[128];
    CURL *easy = curl_easy_init();
    check(easy, "no easy handle");
    sprintf(url, "http://%s:%d/%s", server->host, server->port, transfer->path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROXY, ""); /* Whatever the environment says. */
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, transfer->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    return easy;
}

static void *fetch_all(void *server) {
    driver self;
    int left, ended = 0;
    driver_init(&self);
    for (int i = 0; i < TRANSFERS; i++)
        curl_multi_add_handle(self.multi, new_request(server, &transfers[i]));
    while (driver_step(&self) > 0) continue;

    for (CURLMsg *message; (message = curl_multi_info_read(self.multi, &left)); ended++) {
        CURL *easy = message->easy_handle;
        CURLcode result = message->data.result;
        struct transfer *transfer;
        curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
        printf("/%s: %zu bytes, %s\n", transfer->path, transfer->received,
               curl_easy_strerror(result));
        check(result == transfer->expected, "wrong result");
        check(transfer->received == strtoul(transfer->path, NULL, 10), "wrong size");
        curl_multi_remove_handle(self.multi, easy);
        curl_easy_cleanup(easy);
    }
    check(ended == TRANSFERS, "a transfer did not end");
    driver_destroy(&self);
    return NULL;
}

int main(void) {
    rt_listener *listener;
    rt_address address;
    rt_task *fetching;
    for (size_t i = 0; i < sizeof letters; i++) letters[i] = (char)('a' + i % 26);
    check(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK, "libcurl did not start");
    require(rt_runtime_new(NULL, &runtime));
    require(rt_listen(runtime, "127.0.0.1", 0, &listener));
    require(rt_listener_address(listener, &address));
    for (int i = 0; i < TRANSFERS; i++)
        require(rt_spawn_fiber(runtime, NULL, serve, listener, NULL));

    require(rt_spawn_fiber(runtime, NULL, fetch_all, &address, &fetching));
    require(rt_join(fetching, RT_FOREVER, NULL));

    rt_task_free(fetching);
    rt_runtime_free(runtime); /* This cancels the servers, and waits for them to return. */
    rt_listener_free(listener);
    curl_global_cleanup();
    return 0;
}
