// Owners of rt.h's handles.
#pragma once

#include <memory>
#include <utility>

#include "error.hpp"

namespace rt::detail {

template <auto Free> struct deleter {
    void operator()(auto *handle) const noexcept { Free(handle); }
};

template <class T, auto Free> using unique = std::unique_ptr<T, deleter<Free>>;

// The base of a class whose copies all refer to one object.
template <class T, auto Clone, auto Free> class shared {
public:
    /// Takes over a reference from rt.h.
    explicit shared(T *handle) noexcept : handle_(handle) {}
    shared(const shared &other) noexcept : handle_(Clone(other.native_handle())) {}
    shared(shared &&) noexcept = default;

    shared &operator=(shared other) noexcept {
        handle_ = std::move(other.handle_);
        return *this;
    }

    /// The handle for rt.h, which this object still owns.
    T *native_handle() const noexcept { return handle_.get(); }

    /// Gives up this copy now. Using it afterwards, or after a move, throws.
    void reset() noexcept { handle_.reset(); }

protected:
    T *release() noexcept { return handle_.release(); }

private:
    unique<T, Free> handle_;
};

// Calls a function whose last parameter receives its result.
template <class T, class Function, class... Arguments> T output(Function function, Arguments... arguments) {
    T result{};
    check(function(arguments..., &result));
    return result;
}

} // namespace rt::detail
