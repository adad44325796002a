// Waiting for several futures inside one task.
#pragma once

#include <cstdint>
#include <tuple>
#include <variant>

#include "future.hpp"

namespace rt {
namespace detail {

// Inlined in a coroutine, this could use the state of a thread that the coroutine has left.
[[gnu::noinline]] inline std::size_t random_below(std::size_t bound) noexcept {
    static thread_local std::uint64_t state = 0;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return std::size_t(state >> 33) % bound;
}

// Visits each index below `N`, as a constant, until a visit gives true. It starts at random, so that
// a future that is always ready, or that spends the whole budget, starves none of the others.
template <std::size_t N, class Visit> void visit_fairly(Visit visit) {
    std::size_t first = random_below(N);
    [&]<std::size_t... I>(std::index_sequence<I...>) {
        (void)(((I >= first && visit(std::integral_constant<std::size_t, I>())) || ...) ||
               ((first > I && visit(std::integral_constant<std::size_t, I>())) || ...));
    }(std::make_index_sequence<N>());
}

template <class... F> class [[nodiscard]] any_of {
public:
    explicit any_of(std::in_place_t, F &&...futures) : futures_(std::forward<F>(futures)...) {}

    std::optional<std::variant<value_of<F>...>> poll(rt_context *cx) {
        std::optional<std::variant<value_of<F>...>> winner;
        visit_fairly<sizeof...(F)>([&](auto i) {
            if (auto value = std::get<i>(futures_).poll(cx)) winner.emplace(std::in_place_index<i>, std::move(*value));
            return winner.has_value();
        });
        return winner;
    }

private:
    std::tuple<F...> futures_;
};

template <class... F> class [[nodiscard]] all_of {
public:
    explicit all_of(std::in_place_t, F &&...futures) : futures_(std::forward<F>(futures)...) {}

    std::optional<std::tuple<value_of<F>...>> poll(rt_context *cx) {
        if (left_ == 0) throw error(RT_E_INVALID, "this rt::when_all was already awaited");
        visit_fairly<sizeof...(F)>([&](auto i) {
            if (std::get<i>(values_)) return false;
            if (auto value = std::get<i>(futures_).poll(cx)) {
                std::get<i>(values_).emplace(std::move(*value));
                left_--;
            }
            return false;
        });
        if (left_ > 0) return std::nullopt;
        return std::apply([](auto &...values) { return std::tuple<value_of<F>...>(std::move(*values)...); }, values_);
    }

private:
    std::tuple<F...> futures_;
    std::tuple<std::optional<value_of<F>>...> values_;
    std::size_t left_ = sizeof...(F);
};

template <template <class...> class Combined, class... F> auto combine(F &&...futures) {
    static_assert(sizeof...(F) > 0, "there must be a future to wait for");
    return made_from<Combined<F...>, F...>(Combined<F...>(std::in_place, std::forward<F>(futures)...));
}

} // namespace detail

/// Gives a variant, whose index and value are those of the first future to end, or its exception.
///
/// The others are destroyed with this one if they are temporaries, and left as they are if they are named.
template <future... F> auto when_any(F &&...futures) {
    return detail::combine<detail::any_of>(std::forward<F>(futures)...);
}

/// Gives a tuple of all the futures' values. The first exception ends it as `when_any` ends.
///
/// It is not cancel-safe: the values that it has gathered are destroyed with it.
template <future... F> auto when_all(F &&...futures) {
    return detail::combine<detail::all_of>(std::forward<F>(futures)...);
}

} // namespace rt
