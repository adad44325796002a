// From std::chrono to rt.h's times.
#pragma once

#include <chrono>
#include <cstdint>

namespace rt::detail {

// Rounds up, so that nothing is early. A negative time is zero, and one of centuries is for ever.
template <class Rep, class Period> std::int64_t nanoseconds(std::chrono::duration<Rep, Period> time) noexcept {
    constexpr std::int64_t for_ever = INT64_MAX / 2; // leaves room to add the time since boot
    double roughly = std::chrono::duration<double, std::nano>(time).count();
    if (roughly >= double(for_ever)) return for_ever;
    return roughly > 0 ? std::chrono::ceil<std::chrono::nanoseconds>(time).count() : 0;
}

} // namespace rt::detail
