// Channels and locks.
#include "check.hpp"

template <class T> static rt::task<> messages_arrive_in_order() {
    auto [tx, rx] = rt::channel<T>(2);
    auto produce = [](rt::sender<T> tx) -> rt::task<> {
        for (int i = 0; i < 300; i++) CHECK(co_await tx.send(T(i)));
    };
    rt::spawn(produce, std::move(tx));
    int next = 0;
    while (auto message = co_await rx.recv()) CHECK(*message == next++);
    CHECK(next == 300);
}

static rt::task<> an_empty_optional_is_a_message() {
    auto [tx, rx] = rt::oneshot<std::optional<int>>();
    CHECK(co_await tx.send(std::nullopt));
    CHECK(tx.try_send(1) == rt::send_status::closed);
    auto message = co_await rt::timeout(1h, rx.recv());
    CHECK(message.has_value() && message->has_value() && !(*message)->has_value());
}

static rt::task<> a_message_is_delivered_kept_or_destroyed() {
    auto [tx, rx] = rt::channel<Tracked>(1);
    Tracked kept(2);
    CHECK(tx.try_send(Tracked(1)) == rt::send_status::sent);
    CHECK(tx.try_send(std::move(kept)) == rt::send_status::full && kept == 2);
    CHECK(co_await rt::timeout(1ms, tx.send(Tracked(3))) == std::nullopt);
    CHECK(Tracked::alive == 2);

    rx.close();
    CHECK(tx.try_send(std::move(kept)) == rt::send_status::closed && kept == 2);
    CHECK(co_await tx.send(Tracked(4)) == false);
    CHECK(Tracked::alive == 2);
    rx.reset();
    CHECK(Tracked::alive == 1);
    CHECK_THROWS(rx.try_recv(), rt::error, e.status() == RT_E_INVALID)
    CHECK_THROWS(rt::channel<int>(0), rt::error, e.status() == RT_E_INVALID)
}

static rt::task<> an_aggregate_is_sent_in_two_statements() {
    struct Request {
        Tracked body;
    };
    auto [tx, rx] = rt::oneshot<Request>();
    auto sent = tx.send({Tracked(6)});
    CHECK(co_await sent);
    CHECK(rx.try_recv()->body == 6);
}

static rt::task<> a_message_may_have_const_members() {
    struct Small {
        const int id;
    };
    auto [small, smalls] = rt::channel<Small>(1);
    const Small one{1};
    CHECK(small.try_send(one) == rt::send_status::sent && small.try_send({2}) == rt::send_status::full);
    CHECK((co_await smalls.recv())->id == 1);

    struct Large {
        const std::string name;
        Tracked body;
    };
    auto [tx, rx] = rt::channel<Large>(1);
    Large kept{"kept", Tracked(2)};
    CHECK(tx.try_send({"sent", Tracked(1)}) == rt::send_status::sent);
    CHECK(tx.try_send(std::move(kept)) == rt::send_status::full && kept.name == "kept" && kept.body == 2);
    auto [message] = co_await rt::when_all(rt::timeout(1h, rt::spawn(rx.recv())));
    CHECK((*message)->body == 1);
}

static rt::task<> spawned_ops_keep_their_order_and_an_abort_loses_nothing() {
    auto [tx, rx] = rt::channel<int>(1);
    for (int i = 0; i < 50; i++) rt::spawn(tx.send(i));
    auto first = rt::spawn(rx.recv());
    first.abort();
    CHECK(co_await first == 0);
    for (int i = 1; i < 50; i++) CHECK(co_await rx.recv() == i);
}

static void a_thread_talks_to_a_task(rt::runtime &runtime) {
    auto [requests, inbox] = rt::channel<std::pair<int, rt::sender<int>>>(1);
    auto server = runtime.spawn([inbox = std::move(inbox)]() -> rt::task<> {
        while (auto request = co_await inbox.recv()) co_await request->second.send(request->first * 2);
    });
    std::jthread client([requests = std::move(requests)]() mutable {
        auto [reply, answer] = rt::oneshot<int>();
        auto answered = answer.recv();
        CHECK(!answered.wait_for(1ms));
        CHECK(requests.send({21, std::move(reply)}).wait());
        CHECK(answered.wait() == 42);
        requests.reset();
    });
    server.join();
}

static rt::task<> a_mutex_excludes_across_awaits() {
    rt::mutex mutex;
    int count = 0;
    rt::task_set<> set;
    for (int i = 0; i < 50; i++) {
        set.spawn([&]() -> rt::task<> {
            auto guard = co_await mutex.lock();
            int seen = count;
            co_await rt::yield();
            count = seen + 1;
        });
    }
    while (co_await set.join_next()) {}
    CHECK(count == 50);

    auto guard = mutex.try_lock();
    CHECK(guard && !mutex.try_lock());
    guard->unlock();
    CHECK(mutex.try_lock());
    auto outlives_its_mutex = co_await rt::mutex().lock();
}

static rt::task<> permits_come_back_from_an_abort_and_a_timeout() {
    rt::semaphore semaphore(3);
    rt::cancellation_token started;
    auto holder = rt::spawn([=]() -> rt::task<> {
        auto permit = co_await semaphore.acquire(2);
        co_await park(started);
    });
    co_await started.cancelled();
    CHECK(co_await rt::timeout(1ms, semaphore.acquire(2)) == std::nullopt);
    CHECK(semaphore.available_permits() == 1 && !semaphore.try_acquire(2));
    holder.abort();
    CHECK_THROWS(co_await holder, rt::cancelled, semaphore.available_permits() == 3)

    semaphore.try_acquire()->forget();
    semaphore.add_permits(5);
    CHECK(semaphore.available_permits() == 7);
    semaphore.close();
    CHECK_THROWS(auto permit = co_await semaphore.acquire(), rt::error, e.status() == RT_E_CLOSED)
}

static rt::task<> a_wait_outlives_the_last_copy_of_its_lock() {
    auto locking = rt::mutex().lock();
    auto acquiring = rt::semaphore(1).acquire();
    auto guard = co_await locking;
    auto permit = co_await acquiring;
    // These would take the place of any that had been freed.
    rt::mutex mutex;
    rt::semaphore semaphore(0);
    auto held = mutex.try_lock();
    guard.unlock();
    permit.release();
    CHECK(held && !mutex.try_lock() && semaphore.available_permits() == 0);
}

static rt::task<> every_subscriber_gets_a_copy_or_learns_what_it_missed() {
    rt::broadcast<std::shared_ptr<Tracked>> news(2);
    auto quick = news.subscribe(), slow = news.subscribe(), absent = news.subscribe();
    for (int i = 0; i < 5; i++) {
        news.publish(std::make_shared<Tracked>(i));
        auto got = co_await quick.recv();
        CHECK(*got->value == i && got->missed == 0);
    }
    news.reset();
    CHECK_THROWS(news.publish(std::make_shared<Tracked>()), rt::error, e.status() == RT_E_INVALID)
    auto late = co_await slow.recv();
    CHECK(*late->value == 3 && late->missed == 3);
    CHECK(!co_await quick.recv());
}

static rt::task<> a_watch_channel_keeps_the_latest() {
    rt::latest<std::string> setting("first");
    auto reader = setting.subscribe();
    CHECK((co_await reader.recv())->value == "first");
    CHECK(!co_await rt::timeout(1ms, reader.recv()));
    auto copy = setting;
    copy.publish("second"), copy.publish("third");
    CHECK((co_await reader.recv())->value == "third" && setting.get() == "third");
}

int main() {
    RUN(every_subscriber_gets_a_copy_or_learns_what_it_missed);
    RUN(a_watch_channel_keeps_the_latest);
    RUN(messages_arrive_in_order<int>);
    RUN(messages_arrive_in_order<Tracked>);
    RUN(an_empty_optional_is_a_message);
    RUN(a_message_is_delivered_kept_or_destroyed);
    RUN(an_aggregate_is_sent_in_two_statements);
    RUN(a_message_may_have_const_members);
    RUN(spawned_ops_keep_their_order_and_an_abort_loses_nothing);
    RUN(a_thread_talks_to_a_task);
    RUN(a_mutex_excludes_across_awaits);
    RUN(a_wait_outlives_the_last_copy_of_its_lock);
    RUN(permits_come_back_from_an_abort_and_a_timeout);
}
