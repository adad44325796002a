// Child processes.
#pragma once

#include <string>
#include <vector>

#include "stream.hpp"

namespace rt {

/// How to start a child, as in `{.output = rt::process::piped}`. By default it is like this process.
// It owns nothing, so that it may be a temporary in a `co_await` expression: see `fragile_argument`.
struct process_options {
    const char *cwd = nullptr;
    /// Its whole environment, as strings such as "NAME=value".
    const std::vector<std::string> *env = nullptr;
    /// Each is `process::piped`, `process::null`, or a descriptor that stays yours.
    int input = 0, output = 1, errors = 2;
    /// Zero leaves them as they are.
    std::uint32_t uid = 0, gid = 0;
    /// It leads a new process group, which a terminal's Ctrl-C does not reach.
    bool new_group = false;
};

/// A child process. If this is destroyed first, the child runs on, and leaves no zombie.
class process {
public:
    /// For `process_options`: a pipe whose other end is a member of this, and /dev/null.
    enum : int { piped = -2, null = -1 };

    /// Starts a child. The first argument is the program, which is looked for in `PATH` unless it has a slash.
    explicit process(const std::vector<std::string> &arguments, const process_options &chosen = {},
                     const runtime_view &on = current_runtime()) {
        auto argv = c_strings(arguments), env = chosen.env ? c_strings(*chosen.env) : std::vector<const char *>();
        rt_stream *ends[3] = {};
        const int stdio[3] = {chosen.input, chosen.output, chosen.errors};
        rt_process_options native{};
        native.size = sizeof native;
        native.cwd = chosen.cwd;
        if (chosen.env) native.env = env.data();
        if (chosen.input == piped) native.input = &ends[0];
        if (chosen.output == piped) native.output = &ends[1];
        if (chosen.errors == piped) native.errors = &ends[2];
        // A descriptor that is listed must be open, while one that is merely inherited need not be.
        for (int fd = 0; fd < 3; fd++) {
            if (stdio[fd] != fd && stdio[fd] != piped) native.stdio = stdio;
        }
        native.uid = chosen.uid;
        native.gid = chosen.gid;
        native.new_group = chosen.new_group;
        process_.reset(detail::output<rt_process *>(rt_process_spawn, on.native_handle(), argv.data(), &native));
        input = stream(ends[0]), output = stream(ends[1]), errors = stream(ends[2]);
    }

    /// Waits for the child to end, and gives the status as `waitpid` does: 0 for success, or else see
    /// `WEXITSTATUS` and `WTERMSIG`. It is cancel-safe, and may be repeated.
    future_of<int> auto exited() const {
        auto finish = [](const rt_result &result) { return int(detail::to_size(result)); };
        return detail::start(finish, rt_process_exited, process_.get());
    }

    /// Sends a signal, unless the child has ended.
    void kill(int number) const { detail::check(rt_process_kill(process_.get(), number)); }

    /// The process id. Once `exited` has ended, that may be another's.
    int id() const noexcept { return rt_process_id(process_.get()); }

    /// Our ends of the pipes. Using one that was not `piped` throws.
    stream input{nullptr}, output{nullptr}, errors{nullptr};

private:
    static std::vector<const char *> c_strings(const std::vector<std::string> &strings) {
        std::vector<const char *> pointers(strings.size() + 1);
        for (std::size_t i = 0; i < strings.size(); i++) pointers[i] = detail::c_string(strings[i]);
        return pointers;
    }

    detail::unique<rt_process, rt_process_free> process_;
};

} // namespace rt
