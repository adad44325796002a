/* What the tests ask of the system. check.h includes it. */

#ifdef _WIN32

/* Where to put files. */
#define TEMPORARY ""

static inline pid_t gettid(void) { return (pid_t)GetCurrentThreadId(); }

/* Only scripts/run-programs ends a hang. */
static inline void alarm(unsigned seconds) { (void)seconds; }

static inline int count_threads(void) {
    THREADENTRY32 thread = {.dwSize = sizeof thread};
    HANDLE all = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    int count = 0;
    for (BOOL more = Thread32First(all, &thread); more; more = Thread32Next(all, &thread))
        count += thread.th32OwnerProcessID == GetCurrentProcessId();
    CloseHandle(all);
    CHECK(count > 0);
    return count;
}

/* Only sockets count, since the system opens other handles for itself at any time. */
static inline int count_descriptors(void) {
    int count = 0;
    for (SOCKET each = 4; each < 4096; each += 4) {
        int type, size = sizeof type;
        count += getsockopt(each, SOL_SOCKET, SO_TYPE, (char *)&type, &size) == 0;
    }
    return count;
}

static inline int is_readable(int fd, int timeout_ms) {
    WSAPOLLFD watched = {(SOCKET)fd, POLLIN, 0};
    return WSAPoll(&watched, 1, timeout_ms) == 1;
}

static inline int close_socket(int fd) { return closesocket((SOCKET)fd); }

static inline int duplicate_socket(int fd) {
    WSAPROTOCOL_INFOW info;
    EQUAL(WSADuplicateSocketW((SOCKET)fd, GetCurrentProcessId(), &info), 0);
    return (int)WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &info, 0,
                           WSA_FLAG_OVERLAPPED);
}

/* NULL unsets it. */
static inline void set_variable(const char *name, const char *value) {
    SetEnvironmentVariableA(name, value);
}

#else

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#define TEMPORARY "/tmp/"

#ifdef __linux__

static inline int count_entries(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static inline int count_threads(void) { return count_entries("/proc/self/task"); }
static inline int count_descriptors(void) { return count_entries("/proc/self/fd"); }

#else

static inline int count_descriptors(void) {
    int count = 0;
    for (int fd = 0; fd < 4096; fd++) count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

#ifdef __APPLE__

#include <mach/mach.h>

static inline pid_t gettid(void) { return (pid_t)pthread_mach_thread_np(pthread_self()); }

static inline int count_threads(void) {
    thread_act_array_t threads;
    mach_msg_type_number_t count;
    EQUAL(task_threads(mach_task_self(), &threads, &count), KERN_SUCCESS);
    for (unsigned i = 0; i < count; i++) mach_port_deallocate(mach_task_self(), threads[i]);
    vm_deallocate(mach_task_self(), (vm_address_t)threads, count * sizeof *threads);
    return (int)count;
}

#else

#include <pthread_np.h>
#include <sys/sysctl.h>
#include <sys/user.h>

static inline pid_t gettid(void) { return pthread_getthreadid_np(); }

static inline int count_threads(void) {
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid()};
    struct kinfo_proc process;
    size_t size = sizeof process;
    EQUAL(sysctl(name, 4, &process, &size, NULL, 0), 0);
    return process.ki_numthreads;
}

#endif
#endif

static inline int is_readable(int fd, int timeout_ms) {
    struct pollfd watched = {fd, POLLIN, 0};
    return poll(&watched, 1, timeout_ms) == 1;
}

/* Makes the same `fcntl` on both ends of a pipe or a pair of sockets. */
static inline void set_on_both(const int ends[2], int command, int value) {
    CHECK(fcntl(ends[0], command, value) == 0 && fcntl(ends[1], command, value) == 0);
}

static inline int close_socket(int fd) { return close(fd); }
static inline int duplicate_socket(int fd) { return dup(fd); }

static inline void set_variable(const char *name, const char *value) {
    EQUAL(value ? setenv(name, value, 1) : unsetenv(name), 0);
}

#endif
