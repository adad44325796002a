/* Usage: proxy PROGRAM
 *
 * Checks a reverse proxy of the examples, in either language. This process is both the clients and
 * the backend's socket. The proxy's child is this program again, and only reports its SIGTERM.
 */
#include "../c/check.h"

#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#define IDLE_MS 200
#define NEVER_MS 600000

static const char *this_program, *proxy_program;

typedef struct {
    pid_t pid;
    struct sockaddr_in address;
    int backend, child;
    FILE *log;
} proxy;

typedef struct {
    int client, server;
} connection;

static int64_t now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000) + time.tv_nsec / 1000000;
}

static bool put(int fd, char byte) { return send(fd, &byte, 1, MSG_NOSIGNAL) == 1; }

/* Gives 0 once the peer has closed or reset the connection. */
static char get(int fd) {
    char byte;
    return read(fd, &byte, 1) == 1 ? byte : 0;
}

/* A slow machine can hide a fault from this, but cannot fail a correct proxy. */
static bool stays_quiet(int fd) { return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 50) == 0; }

static int be_the_child(int test) {
    sigset_t term;
    int number;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    EQUAL(sigprocmask(SIG_BLOCK, &term, NULL), 0);
    CHECK(put(test, 's'));
    EQUAL(sigwait(&term, &number), 0);
    CHECK(put(test, 't'));
    return get(test);
}

/* The backend's socket is bound, and refuses connections until the caller has it listen. */
static proxy start(int idle_ms, int limit) {
    proxy self = {.address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    struct sockaddr *address = (struct sockaddr *)&self.address;
    socklen_t size = sizeof self.address;
    self.backend = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    EQUAL(bind(self.backend, address, size), 0);
    EQUAL(getsockname(self.backend, address, &size), 0);
    CHECK(self.log = tmpfile());
    CHECK(fputs("an earlier line\n", self.log) >= 0 && fflush(self.log) == 0);

    int output[2], child[2];
    char words[5][32];
    EQUAL(pipe(output), 0);
    EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, child), 0);
    sprintf(words[0], "%d", ntohs(self.address.sin_port));
    sprintf(words[1], "%d", idle_ms);
    sprintf(words[2], "%d", limit);
    sprintf(words[3], "/dev/fd/%d", fileno(self.log));
    sprintf(words[4], "%d", child[1]);
    CHECK((self.pid = fork()) >= 0);
    if (self.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(output[1], STDOUT_FILENO);
        close(child[0]);
        execl(proxy_program, proxy_program, "0", words[0], words[1], words[2], words[3],
              this_program, "--child", words[4], (char *)NULL);
        _exit(127);
    }
    close(output[1]);
    close(child[1]);
    self.child = child[0];

    int port = 0;
    for (char digit; (digit = get(output[0])) != '\n'; port = 10 * port + digit - '0')
        CHECK(digit >= '0' && digit <= '9');
    close(output[0]);
    self.address.sin_port = htons(port);
    EQUAL(get(self.child), 's');
    return self;
}

static proxy start_with_backend(int idle_ms, int limit) {
    proxy self = start(idle_ms, limit);
    EQUAL(listen(self.backend, 8), 0);
    return self;
}

/* Sees a proxy that has had its SIGTERM to its end, and counts the lines of its log. */
static void expect_exit(proxy *self, int connections) {
    int status, lines = 0;
    EQUAL(get(self->child), 't');
    close(self->child);
    EQUAL(waitpid(self->pid, &status, 0), self->pid);
    EQUAL(status, 0);
    /* A child that the proxy had not waited for would now be ours. */
    EQUAL(wait(NULL), -1);
    rewind(self->log);
    for (int byte; (byte = getc(self->log)) != EOF;) lines += byte == '\n';
    EQUAL(lines, 1 + connections);
    fclose(self->log);
    close(self->backend);
}

static void stop(proxy *self, int connections) {
    EQUAL(kill(self->pid, SIGTERM), 0);
    expect_exit(self, connections);
}

static int dial(proxy *self) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    EQUAL(connect(fd, (struct sockaddr *)&self->address, sizeof self->address), 0);
    return fd;
}

static connection answer(proxy *self, int client) {
    connection both = {client, accept(self->backend, NULL, NULL)};
    CHECK(both.server >= 0);
    return both;
}

static void converse(connection both) {
    CHECK(put(both.client, '?'));
    EQUAL(get(both.server), '?');
    CHECK(put(both.server, '!'));
    EQUAL(get(both.client), '!');
}

/* The backend can still reply after the client's end has reached it. */
static void hang_up(connection both) {
    EQUAL(shutdown(both.client, SHUT_WR), 0);
    EQUAL(get(both.server), 0);
    CHECK(put(both.server, '.'));
    close(both.server);
    EQUAL(get(both.client), '.');
    EQUAL(get(both.client), 0);
    close(both.client);
}

static void bytes_arrive_in_order_both_ways(void) {
    static char sent[40000], received[sizeof sent];
    proxy self = start_with_backend(NEVER_MS, 1);
    connection both = answer(&self, dial(&self));
    for (int round = 0; round < 8; round++) {
        int from = round % 2 ? both.server : both.client;
        int to = round % 2 ? both.client : both.server;
        for (size_t i = 0; i < sizeof sent; i++) sent[i] = (char)((i + round) % 127);
        EQUAL(write(from, sent, sizeof sent), sizeof sent);
        EQUAL(recv(to, received, sizeof sent, MSG_WAITALL), sizeof sent);
        EQUAL(memcmp(sent, received, sizeof sent), 0);
    }
    hang_up(both);
    stop(&self, 1);
}

static void a_backend_that_refuses_costs_one_connection(void) {
    proxy self = start(NEVER_MS, 1);
    int client = dial(&self);
    EQUAL(get(client), 0);
    close(client);
    EQUAL(listen(self.backend, 8), 0);
    hang_up(answer(&self, dial(&self)));
    stop(&self, 2);
}

/* Sends one way for longer than the timeout, and then nothing. A slow machine may stall the sender
 * instead, so this asks only that the close follows some silence of that length. A proxy may pass a
 * byte on before it counts it, so a silence is measured from the last byte but one. */
static void only_silence_both_ways_closes_a_connection(bool upstream) {
    proxy self = start_with_backend(IDLE_MS, 1);
    int64_t began = now_ms(), last = began, before = began;
    connection both = answer(&self, dial(&self));
    int from = upstream ? both.client : both.server, to = upstream ? both.server : both.client;
    bool was_silent = false;
    for (bool is_open = true; is_open; usleep(IDLE_MS * 100)) {
        int64_t time = now_ms();
        if (time - began < 2 * IDLE_MS) put(from, 'x');
        is_open = get(to);
        was_silent |= now_ms() - before >= IDLE_MS;
        before = last;
        last = time;
    }
    CHECK(was_silent);
    EQUAL(get(from), 0);
    stop(&self, 1); /* Our ends are still open, so the proxy has let go by itself. */
    close(from);
    close(to);
}

static void a_client_over_the_limit_waits_its_turn(void) {
    proxy self = start_with_backend(NEVER_MS, 2);
    connection first = answer(&self, dial(&self));
    connection second = answer(&self, dial(&self));
    int waiting = dial(&self);
    converse(first);
    converse(second);
    CHECK(stays_quiet(self.backend));
    hang_up(first);
    hang_up(answer(&self, waiting));
    hang_up(second);
    stop(&self, 3);
}

static void sigterm_refuses_new_clients_and_lets_open_ones_finish(void) {
    proxy self = start_with_backend(NEVER_MS, 1);
    connection open = answer(&self, dial(&self));
    int waiting = dial(&self);
    EQUAL(kill(self.pid, SIGTERM), 0);
    EQUAL(get(waiting), 0); /* Closing a listener resets the clients in its backlog. */
    close(waiting);
    converse(open);
    CHECK(stays_quiet(self.child));
    hang_up(open);
    expect_exit(&self, 1);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--child") == 0) return be_the_child(atoi(argv[2]));
    EQUAL(argc, 2);
    this_program = argv[0];
    proxy_program = argv[1];
    EQUAL(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    RUN(bytes_arrive_in_order_both_ways());
    RUN(a_backend_that_refuses_costs_one_connection());
    RUN(only_silence_both_ways_closes_a_connection(true));
    RUN(only_silence_both_ways_closes_a_connection(false));
    RUN(a_client_over_the_limit_waits_its_turn());
    RUN(sigterm_refuses_new_clients_and_lets_open_ones_finish());
    return 0;
}
