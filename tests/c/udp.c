/* Datagrams on the loopback interface. */
#include "io.h"

static rt_udp *bind_any(rt_runtime *runtime, uint32_t flags, rt_address *address) {
    rt_udp *udp;
    OK(rt_udp_bind(runtime, "127.0.0.1", 0, flags, &udp));
    OK(rt_udp_address(udp, address));
    return udp;
}

static void a_datagram_comes_whole_with_its_sender_or_says_that_it_was_cut(rt_runtime *runtime) {
    rt_address here, there, from;
    rt_udp *server = bind_any(runtime, 0, &here), *client = bind_any(runtime, 0, &there);
    char buffer[4];
    rt_op *abandoned = waiting(OP(rt_udp_recv, server, buffer, 4, NULL));
    EQUAL(DO(rt_udp_send, client, "ping", 4, &here).size, 4);
    rt_op_free(abandoned);
    CHECK(gave(DO(rt_udp_recv, server, buffer, 4, &from), buffer, "ping"));
    CHECK(!strcmp(from.host, there.host) && from.port == there.port);
    OK(DO(rt_udp_send, server, "too long", 8, &from).status);
    rt_result cut = DO(rt_udp_recv, client, buffer, 4, NULL);
    CHECK(failed_with(cut, EMSGSIZE) && cut.size == 4 && !memcmp(buffer, "too ", 4));

    CHECK(failed_with(DO(rt_udp_send, client, "x", 1, NULL), EDESTADDRREQ));
    OK(rt_udp_connect(client, &here));
    OK(DO(rt_udp_send, client, NULL, 0, NULL).status);
    CHECK(gave(DO(rt_udp_recv, server, buffer, 4, NULL), buffer, ""));
    rt_udp_free(server), rt_udp_free(client);
}

#ifndef _WIN32
static void a_port_is_shared_only_on_request(rt_runtime *runtime) {
    rt_address address;
    rt_udp *second, *first = bind_any(runtime, RT_BIND_REUSE_PORT, &address);
    CHECK(rt_udp_bind(runtime, address.host, address.port, 0, &second) == RT_E_IO);
    OK(rt_udp_bind(runtime, address.host, address.port, RT_BIND_REUSE_PORT, &second));
    rt_udp_free(first), rt_udp_free(second);
}
#endif

static void an_adopted_socket_works_until_a_close_ends_its_ops(rt_runtime *runtime) {
    rt_address address;
    rt_udp *udp, *sender = bind_any(runtime, 0, &address);
    int fd, stream = (int)socket(AF_INET, SOCK_STREAM, 0);
    char byte;
    CHECK(refused(rt_udp_adopt(runtime, stream, &udp), "SOCK_DGRAM") && close_socket(stream) == 0);
    OK(rt_udp_fd(sender, &fd));
    OK(rt_udp_adopt(runtime, duplicate_socket(fd), &udp));
    OK(DO(rt_udp_send, sender, "x", 1, &address).status);
    CHECK(gave(DO(rt_udp_recv, udp, &byte, 1, NULL), &byte, "x"));
    rt_op *op = waiting(OP(rt_udp_recv, udp, &byte, 1, NULL));
    rt_udp_close(udp);
    EQUAL(settle(op).status, RT_E_CLOSED);
    EQUAL(DO(rt_udp_send, udp, "x", 1, &address).status, RT_E_CLOSED);

    strcpy(address.host, "localhost");
    CHECK(refused(rt_udp_send(sender, "x", 1, &address, &op), "not numeric"));
    memset(address.host, '1', sizeof address.host);
    CHECK(refused(rt_udp_connect(sender, &address), "not numeric"));
    rt_udp_free(udp), rt_udp_free(sender);
}

int main(void) {
    RUN_BOTH(a_datagram_comes_whole_with_its_sender_or_says_that_it_was_cut);
#ifndef _WIN32
    RUN_BOTH(a_port_is_shared_only_on_request);
#endif
    RUN_BOTH(an_adopted_socket_works_until_a_close_ends_its_ops);
    return 0;
}
