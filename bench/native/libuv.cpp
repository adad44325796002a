// libuv. Jobs run on its pool; timers and sockets on its one loop.
#include <uv.h>

#include <string>
#include <vector>

#include "meter.hpp"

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
    char message[echo_bytes] = {42};

    End() {
        CHECK(uv_tcp_init(loop, &tcp) == 0 && uv_tcp_nodelay(&tcp, 1) == 0);
        tcp.data = this;
    }

    uv_stream_t *stream() { return reinterpret_cast<uv_stream_t *>(&tcp); }

    void send() {
        uv_buf_t buffer = uv_buf_init(message, echo_bytes);
        CHECK(uv_try_write(stream(), &buffer, 1) == echo_bytes);
    }

    void start() {
        auto lend = [](uv_handle_t *, size_t, uv_buf_t *buffer) {
            // Room to spare tells libuv that the socket is drained.
            static char bytes[1024];
            *buffer = uv_buf_init(bytes, sizeof bytes);
        };
        auto received = [](uv_stream_t *from, ssize_t length, const uv_buf_t *buffer) {
            CHECK(length == echo_bytes && buffer->base[0] == 42);
            End &end = *static_cast<End *>(from->data);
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

static double echo(const Run &run) {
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

int main(int count, char **arguments) {
    return run_workload(count, arguments,
                        {{"batch", batch},
                         {"one_at_a_time", one_at_a_time},
                         {"blocking_batch", batch},
                         {"blocking_one_at_a_time", one_at_a_time},
                         {"timers", timers},
                         {"echo", echo}});
}
