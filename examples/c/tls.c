/* TLS with OpenSSL 3, in fibers. Link with -lssl -lcrypto.
 *
 * OpenSSL reads and writes through a BIO, and this one waits on an rt_stream. So SSL_accept,
 * SSL_read and the rest behave as on a blocking socket, but suspend only their fiber.
 *
 * A thread's fibers share OpenSSL's queue of errors. So go by what each call returns, not by
 * SSL_get_error, and empty the queue straight after a failure.
 */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <rt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT INT64_C(60000000000)
#define NAME "server.test"

static rt_runtime *runtime;
static rt_address address;
static BIO_METHOD *stream_method;
static SSL_CTX *server_context, *client_context;

static void check(bool holds, const char *otherwise) {
    if (holds) return;
    fprintf(stderr, "tls: %s\n", otherwise);
    ERR_print_errors_fp(stderr);
    exit(1);
}

static void require(rt_status status) { check(status == RT_OK, rt_status_message(status)); }

/* OpenSSL on a stream */

static int stream_read(BIO *bio, char *buffer, size_t size, size_t *count) {
    return rt_read_wait(BIO_get_data(bio), buffer, size, TIMEOUT, count) == RT_OK && *count > 0;
}

static int stream_write(BIO *bio, const char *data, size_t size, size_t *count) {
    return rt_write_wait(BIO_get_data(bio), data, size, TIMEOUT, count) == RT_OK;
}

/* A stream holds nothing back, so a flush succeeds. It has no other control. */
static long stream_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static int stream_destroy(BIO *bio) {
    rt_stream_free(BIO_get_data(bio));
    return 1;
}

static void make_stream_method(void) {
    stream_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "rt_stream");
    check(stream_method && BIO_meth_set_read_ex(stream_method, stream_read) &&
              BIO_meth_set_write_ex(stream_method, stream_write) &&
              BIO_meth_set_ctrl(stream_method, stream_control) &&
              BIO_meth_set_destroy(stream_method, stream_destroy),
          "no BIO method");
}

/* SSL_free frees the stream too. */
static SSL *wrap(SSL_CTX *context, rt_stream *stream) {
    SSL *tls = SSL_new(context);
    BIO *bio = BIO_new(stream_method);
    check(tls && bio, "out of memory");
    BIO_set_data(bio, stream);
    SSL_set_bio(tls, bio, bio);
    return tls;
}

/* A server that echoes, and its clients */

static void *echo(void *listener) {
    rt_stream *stream;
    while (rt_accept_wait(listener, RT_FOREVER, &stream) == RT_OK) {
        SSL *tls = wrap(server_context, stream);
        char buffer[4096];
        int size;
        if (SSL_accept(tls) == 1)
            while ((size = SSL_read(tls, buffer, sizeof buffer)) > 0)
                if (SSL_write(tls, buffer, size) <= 0) break;
        ERR_clear_error();
        if (SSL_get_shutdown(tls) & SSL_RECEIVED_SHUTDOWN) SSL_shutdown(tls);
        SSL_free(tls);
    }
    return NULL;
}

/* Expects the server to be `name`, and gives the result of verifying that. */
static void *greet(void *name) {
    rt_stream *stream;
    char reply[16];
    require(rt_connect_wait(runtime, address.host, address.port, TIMEOUT, &stream));
    SSL *tls = wrap(client_context, stream);
    check(SSL_set1_host(tls, name), "a bad name");
    bool connected = SSL_connect(tls) == 1;
    intptr_t verdict = SSL_get_verify_result(tls);
    check(connected == (verdict == X509_V_OK), "the handshake failed");
    ERR_clear_error();
    if (connected) {
        check(SSL_write(tls, "hello", 5) == 5, "the write failed");
        check(SSL_read(tls, reply, sizeof reply) == 5 && !memcmp(reply, "hello", 5), "no echo");
        check(SSL_shutdown(tls) == 0 && SSL_shutdown(tls) == 1, "no clean close");
    }
    printf("%s: %s\n", (char *)name, X509_verify_cert_error_string(verdict));
    SSL_free(tls);
    return (void *)verdict;
}

/* A real server loads its key and certificate from files, and a real client the system's roots. */
static void make_contexts(void) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    server_context = SSL_CTX_new(TLS_server_method());
    client_context = SSL_CTX_new(TLS_client_method());
    check(key && certificate && server_context && client_context, "OpenSSL did not start");
    X509_NAME *subject = X509_get_subject_name(certificate);
    const unsigned char name[] = NAME;
    check(X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, name, -1, -1, 0) &&
              X509_set_issuer_name(certificate, subject) && X509_set_pubkey(certificate, key) &&
              X509_gmtime_adj(X509_getm_notBefore(certificate), -3600) &&
              X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) &&
              X509_sign(certificate, key, EVP_sha256()) &&
              SSL_CTX_use_cert_and_key(server_context, certificate, key, NULL, 1) &&
              X509_STORE_add_cert(SSL_CTX_get_cert_store(client_context), certificate),
          "no certificate");
    SSL_CTX_set_verify(client_context, SSL_VERIFY_PEER, NULL);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static void expect(rt_task *client, intptr_t verdict) {
    void *value;
    require(rt_join(client, RT_FOREVER, &value));
    check((intptr_t)value == verdict, "the wrong verdict");
    rt_task_free(client);
}

int main(void) {
    /* One worker is enough for both ends of both handshakes, since none of them blocks it. */
    rt_options options = {.size = sizeof options, .worker_threads = 1};
    rt_listener *listener;
    rt_task *right, *wrong;
    make_stream_method();
    make_contexts();
    require(rt_runtime_new(&options, &runtime));
    require(rt_listen(runtime, "127.0.0.1", 0, &listener));
    require(rt_listener_address(listener, &address));
    for (int i = 0; i < 2; i++) require(rt_spawn_fiber(runtime, NULL, echo, listener, NULL));

    require(rt_spawn_fiber(runtime, NULL, greet, NAME, &right));
    require(rt_spawn_fiber(runtime, NULL, greet, "another.test", &wrong));
    expect(right, X509_V_OK);
    expect(wrong, X509_V_ERR_HOSTNAME_MISMATCH);

    rt_runtime_free(runtime); /* This cancels the servers, and waits for them to return. */
    rt_listener_free(listener);
    SSL_CTX_free(server_context);
    SSL_CTX_free(client_context);
    BIO_meth_free(stream_method);
    return 0;
}
