// Waiting for several futures inside one task.
#pragma once

#include <cstdint>
#include <ranges>
#include <tuple>
#include <variant>
#include <vector>

#include "draining.hpp"

namespace rt {
namespace detail {

// Where a pass over futures starts. It is random, so that one that is always ready, or that spends
// the whole budget, starves none of the others.
//
// Inlined in a coroutine, this could use the state of a thread that the coroutine has left.
[[gnu::noinline]] inline std::size_t random_below(std::size_t bound) noexcept {
    static thread_local std::uint64_t state = 0;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return std::size_t(state >> 33) % bound;
}

// Visits each index below `N`, as a constant, from `first` and round, until a visit gives true.
template <std::size_t N, class Visit> void visit_from(std::size_t first, Visit visit) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
        (void)(((I >= first && visit(std::integral_constant<std::size_t, I>())) || ...) ||
               ((first > I && visit(std::integral_constant<std::size_t, I>())) || ...));
    }(std::make_index_sequence<N>());
}

template <class... F> class operands {
    static_assert(sizeof...(F) > 0, "there must be a future to wait for");

public:
    explicit operands(std::in_place_t, F &&...futures) : futures_(std::forward<F>(futures)...) {}

    void stop_borrowers(stopper &borrowers) noexcept {
        std::apply([&](auto &...each) { (borrowers.stop_operand<F>(each), ...); }, futures_);
    }

protected:
    std::tuple<F...> futures_;
};

template <class... F> class any_of : public operands<F...> {
public:
    using operands<F...>::operands;

    std::optional<std::variant<value_of<F>...>> poll(rt_context *cx) {
        std::optional<std::variant<value_of<F>...>> winner;
        visit_from<sizeof...(F)>(random_below(sizeof...(F)), [&](auto i) {
            auto value = std::get<i>(this->futures_).poll(cx);
            if (value) winner.emplace(std::in_place_index<i>, std::move(*value));
            return winner.has_value();
        });
        return winner;
    }
};

template <class... F> class all_of : public operands<F...> {
public:
    using operands<F...>::operands;

    std::optional<std::tuple<value_of<F>...>> poll(rt_context *cx) {
        if (left_ == 0) throw error(RT_E_INVALID, "this rt::when_all was already awaited");
        // The first pass is in order, so that ops take their places in line as they were written.
        visit_from<sizeof...(F)>(std::exchange(begun_, true) ? random_below(sizeof...(F)) : 0, [&](auto i) {
            if (std::get<i>(values_)) return false;
            if (auto value = std::get<i>(this->futures_).poll(cx)) {
                std::get<i>(values_).emplace(std::move(*value));
                left_--;
            }
            return false;
        });
        if (left_ > 0) return std::nullopt;
        return std::apply([](auto &...values) { return std::tuple<value_of<F>...>(std::move(*values)...); }, values_);
    }

    bool enqueue() {
        if (!begun_) std::apply([](auto &...each) { (detail::enqueue(each), ...); }, this->futures_);
        return false;
    }

private:
    std::tuple<std::optional<value_of<F>>...> values_;
    std::uint32_t left_ = sizeof...(F);
    bool begun_ = false;
};

template <class R>
concept range_of_futures = std::ranges::input_range<R> && future<std::ranges::range_reference_t<R>>;

// The futures of a range. They are named if it only refers to them, and otherwise they move here.
template <class R> class range_operands {
    using reference = std::ranges::range_reference_t<R>;
    using element = std::remove_reference_t<reference>;
    static constexpr bool named = std::ranges::borrowed_range<R> && std::is_lvalue_reference_v<reference>;
    static_assert(named || !std::ranges::view<R> || !std::is_lvalue_reference_v<reference>,
                  "this temporary view may or may not own its futures: name it");

public:
    explicit range_operands(std::in_place_t, R &&range) {
        if constexpr (std::ranges::sized_range<R>) futures_.reserve(std::size_t(std::ranges::size(range)));
        for (auto &&each : range) {
            if constexpr (named) futures_.emplace_back(each);
            else futures_.emplace_back(std::move(each));
        }
    }

    void stop_borrowers(stopper &borrowers) noexcept {
        for (element &each : futures_) borrowers.stop_operand<std::conditional_t<named, element &, element>>(each);
    }

protected:
    using value = value_of<element>;

    std::size_t size() const noexcept { return futures_.size(); }
    element &at(std::size_t index) noexcept { return futures_[index]; }

private:
    std::vector<std::conditional_t<named, std::reference_wrapper<element>, element>> futures_;
};

template <class R> class any_in : public range_operands<R> {
public:
    using range_operands<R>::range_operands;

    std::optional<std::pair<std::size_t, typename any_in::value>> poll(rt_context *cx) {
        const std::size_t size = this->size();
        if (size == 0) throw error(RT_E_INVALID, "rt::when_any of an empty range would never end");
        for (std::size_t first = random_below(size), n = 0; n < size; n++) {
            std::size_t index = (first + n) % size;
            if (auto given = this->at(index).poll(cx)) return {{index, std::move(*given)}};
        }
        return std::nullopt;
    }
};

template <class R> class all_in : public range_operands<R> {
    using value = typename range_operands<R>::value;

public:
    explicit all_in(std::in_place_t, R &&range)
        : range_operands<R>(std::in_place, std::forward<R>(range)), values_(this->size()), left_(this->size()) {
        for (std::size_t index = 0; index < left_.size(); index++) left_[index] = index;
    }

    std::optional<std::vector<value>> poll(rt_context *cx) {
        if (begun_ && left_.empty()) throw error(RT_E_INVALID, "this rt::when_all was already awaited");
        // The first pass is in order, as in `all_of`.
        const std::size_t size = left_.size(), first = std::exchange(begun_, true) ? random_below(size) : 0;
        for (std::size_t n = 0; n < size; n++) {
            std::size_t index = left_[first + n - (first + n < size ? 0 : size)];
            if (values_[index]) continue;
            if (auto given = this->at(index).poll(cx)) values_[index].emplace(std::move(*given));
        }
        std::erase_if(left_, [&](std::size_t index) { return values_[index].has_value(); });
        if (!left_.empty()) return std::nullopt;
        std::vector<value> all;
        all.reserve(values_.size());
        for (auto &each : values_) all.push_back(std::move(*each));
        return all;
    }

    bool enqueue() {
        for (std::size_t index = 0; !begun_ && index < this->size(); index++) detail::enqueue(this->at(index));
        return false;
    }

private:
    std::vector<std::optional<value>> values_;
    std::vector<std::size_t> left_;
    bool begun_ = false;
};

} // namespace detail

/// Gives a variant, whose index and value are those of the first future to end, or its exception.
///
/// The others are destroyed with this one if they are temporaries, and left as they are if they are named.
template <future... F> [[nodiscard]] auto when_any(F &&...futures) {
    return detail::combine<detail::any_of<F...>, F...>(std::in_place, std::forward<F>(futures)...);
}

/// Gives a tuple of all the futures' values. It starts them in order. The first exception ends it as
/// `when_any` ends.
///
/// It is not cancel-safe: the values that it has gathered are destroyed with it.
template <future... F> [[nodiscard]] auto when_all(F &&...futures) {
    return detail::combine<detail::all_of<F...>, F...>(std::in_place, std::forward<F>(futures)...);
}

/// `when_any` over a range, which must not be empty. Gives a pair of an index and a value.
///
/// The futures of a named range or a span count as named, and must stay where they are meanwhile.
template <detail::range_of_futures R> auto when_any(R &&futures) {
    return detail::combine<detail::any_in<R>>(std::in_place, std::forward<R>(futures));
}

/// `when_all` over a range, which is taken as by `when_any`. Gives a vector, in the range's order.
template <detail::range_of_futures R> auto when_all(R &&futures) {
    return detail::combine<detail::all_in<R>>(std::in_place, std::forward<R>(futures));
}

} // namespace rt
