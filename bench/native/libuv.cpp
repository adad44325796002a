// libuv. Jobs run on its pool; timers and sockets on its one loop.
#include <poll.h>
#include <uv.h>

#include <string>
#include <vector>

#include "shapes.hpp"

static uv_loop_t *const loop = uv_default_loop();
static std::uint64_t total;

// Queues `together` jobs at a time, and waits for them.
static double jobs(const Run &run, std::uint64_t together) {
    struct Job : uv_work_t {
        std::uint64_t number, result;
    };
    setenv("UV_THREADPOOL_SIZE", std::to_string(run.threads()).c_str(), 1);
    std::vector<Job> all(run.size);
    auto work = [](uv_work_t *job) { static_cast<Job *>(job)->result = static_cast<Job *>(job)->number; };
    auto done = [](uv_work_t *job, int) { total += std::exchange(static_cast<Job *>(job)->result, 0); };
    return measure(run, [&] {
        for (std::uint64_t i = 0; i < run.size; i++) {
            all[i].number = i;
            CHECK(uv_queue_work(loop, &all[i], work, done) == 0);
            if ((i + 1) % together == 0) uv_run(loop, UV_RUN_DEFAULT);
        }
        CHECK(std::exchange(total, 0) == sum_below(run.size));
        return run.size;
    });
}

static double batch(const Run &run) { return jobs(run, run.size); }
static double one_at_a_time(const Run &run) { return jobs(run, 1); }

static double timers(const Run &run) {
    auto fire = [](uv_timer_t *timer) {
        total++;
        uv_close(reinterpret_cast<uv_handle_t *>(timer), [](uv_handle_t *closed) { std::free(closed); });
    };
    auto round = [&] {
        uv_update_time(loop);
        for (std::uint64_t i = 0; i < run.size; i++) {
            auto *timer = static_cast<uv_timer_t *>(std::malloc(sizeof(uv_timer_t)));
            CHECK(uv_timer_init(loop, timer) == 0 && uv_timer_start(timer, fire, sleep_milliseconds(i), 0) == 0);
        }
        uv_run(loop, UV_RUN_DEFAULT);
        CHECK(std::exchange(total, 0) == run.size);
        return run.size;
    };
    return measure(run, round, CLOCK_PROCESS_CPUTIME_ID);
}

// One end of a connection. It sends back what it reads until it has no echoes left.
struct End {
    uv_tcp_t tcp;
    uv_connect_t connect;
    std::uint64_t left = UINT64_MAX;
    std::size_t got = 0;
    static inline char message[large_echo_bytes] = {42};
    static inline unsigned bytes;

    End() {
        CHECK(uv_tcp_init(loop, &tcp) == 0 && uv_tcp_nodelay(&tcp, 1) == 0);
        tcp.data = this;
    }

    uv_stream_t *stream() { return reinterpret_cast<uv_stream_t *>(&tcp); }

    void send() {
        uv_buf_t buffer = uv_buf_init(message, bytes);
        CHECK(uv_try_write(stream(), &buffer, 1) == int(bytes));
    }

    void start() {
        auto lend = [](uv_handle_t *, size_t, uv_buf_t *buffer) {
            static char room[echo_room];
            *buffer = uv_buf_init(room, sizeof room);
        };
        auto received = [](uv_stream_t *from, ssize_t length, const uv_buf_t *buffer) {
            End &end = *static_cast<End *>(from->data);
            CHECK(length >= 0 && (end.got > 0 || buffer->base[0] == 42));
            if ((end.got += std::size_t(length)) < bytes) return;
            CHECK(std::exchange(end.got, 0) == bytes);
            if (--end.left) end.send();
            else total++;
        };
        CHECK(uv_read_start(stream(), lend, received) == 0);
        total++;
    }
};

static void run_until_total(std::uint64_t wanted) {
    while (total < wanted) uv_run(loop, UV_RUN_ONCE);
    total = 0;
}

template <unsigned bytes> static double echo(const Run &run) {
    End::bytes = bytes;
    End listener;
    sockaddr_in address;
    auto *name = reinterpret_cast<sockaddr *>(&address);
    int length = sizeof address;
    auto accept = [](uv_stream_t *from, int status) {
        End *server = new End;
        CHECK(status == 0 && uv_accept(from, server->stream()) == 0);
        server->start();
    };
    CHECK(uv_ip4_addr("127.0.0.1", 0, &address) == 0 && uv_tcp_bind(&listener.tcp, name, 0) == 0);
    CHECK(uv_listen(listener.stream(), 1024, accept) == 0 && uv_tcp_getsockname(&listener.tcp, name, &length) == 0);

    std::vector<End> clients(run.size);
    auto connected = [](uv_connect_t *request, int status) {
        CHECK(status == 0);
        static_cast<End *>(request->handle->data)->start();
    };
    for (End &client : clients) CHECK(uv_tcp_connect(&client.connect, &client.tcp, name, connected) == 0);
    run_until_total(2 * run.size);
    return measure(run, [&] {
        for (End &client : clients) client.left = echoes_per_connection, client.send();
        run_until_total(run.size);
        return run.size * echoes_per_connection;
    });
}

static double timer_replace(const Run &run) {
    std::vector<uv_timer_t> timers(run.size);
    for (uv_timer_t &timer : timers) CHECK(uv_timer_init(loop, &timer) == 0);
    return measure(run, [&] {
        for (std::uint64_t i = 0; i < replacements; i++) {
            // The loop's time is otherwise that of its last turn, and the timer would be early.
            uv_update_time(loop);
            CHECK(uv_timer_start(&timers[i % run.size], [](uv_timer_t *) { CHECK(false); }, 600'000, 0) == 0);
        }
        return replacements;
    });
}

// Each of `run.size` pairs of sockets passes a byte to and fro. `turn()` runs the loop once.
static double rally(const Run &run, auto turn) {
    struct Watch : uv_poll_t {
        int end;
        bool serves;
        std::uint64_t left;
    };
    auto readable = [](uv_poll_t *handle, int, int) {
        Watch &watch = *static_cast<Watch *>(handle);
        pass_byte(watch.end, --watch.left == 0 && watch.serves);
        total += watch.left == 0;
    };
    std::vector<int> ends = socket_pairs(run.size);
    std::vector<Watch> watches(ends.size());
    for (std::size_t i = 0; i < ends.size(); i++) {
        watches[i].end = ends[i], watches[i].serves = i % 2 == 0;
        CHECK(uv_poll_init(loop, &watches[i], ends[i]) == 0 && uv_poll_start(&watches[i], UV_READABLE, readable) == 0);
    }
    uv_run(loop, UV_RUN_NOWAIT);
    return measure(run, [&] {
        for (Watch &watch : watches) {
            watch.left = echoes_per_connection;
            if (watch.serves) send_byte(watch.end);
        }
        for (total = 0; total < ends.size();) turn();
        return ends.size() * echoes_per_connection;
    });
}

static double readiness(const Run &run) { return rally(run, [] { uv_run(loop, UV_RUN_ONCE); }); }

// The same, inside a loop of the host's.
static double hosted(const Run &run) {
    pollfd inner{uv_backend_fd(loop), POLLIN, 0};
    return rally(run, [&] { CHECK(poll(&inner, 1, -1) == 1), uv_run(loop, UV_RUN_NOWAIT); });
}

// Another thread wakes the loop, and waits until that has answered.
static double wake(const Run &run) {
    static std::atomic<std::uint64_t> sent, seen;
    uv_async_t async;
    CHECK(uv_async_init(loop, &async, [](uv_async_t *) { seen = sent.load(); }) == 0);
    return measure(run, [&] {
        sent = seen = 0;
        std::jthread waking([&] { in_lockstep(run.size, sent, seen, [&] { uv_async_send(&async); }); });
        while (seen < run.size) uv_run(loop, UV_RUN_ONCE);
        return run.size;
    });
}

// A loop's whole life, for one callback.
static double start_stop(const Run &run) {
    return measure(run, [] {
        uv_loop_t own;
        uv_idle_t idle;
        auto once = [](uv_idle_t *handle) { total++, uv_close(reinterpret_cast<uv_handle_t *>(handle), nullptr); };
        CHECK(uv_loop_init(&own) == 0 && uv_idle_init(&own, &idle) == 0 && uv_idle_start(&idle, once) == 0);
        uv_run(&own, UV_RUN_DEFAULT);
        return CHECK(uv_loop_close(&own) == 0 && std::exchange(total, 0) == 1), 1;
    });
}

int main(int count, char **arguments) {
    return run_workload(count, arguments, {
        {"batch", batch}, {"one_at_a_time", one_at_a_time},
        {"blocking_batch", batch}, {"blocking_one_at_a_time", one_at_a_time}, {"completions", batch},
        {"timers", timers}, {"timer_replace", timer_replace}, {"wake", wake}, {"start_stop", start_stop},
        {"readiness", readiness}, {"readiness_drained", readiness}, {"hosted", hosted},
        {"echo", echo<echo_bytes>}, {"echo_16_kib", echo<large_echo_bytes>},
    });
}
