//! Published crates that use Tokio's unstable API, on rt. They set subscribers and providers for the
//! whole process, and so have a test program of their own.

#![cfg(tokio_unstable)]

use std::collections::HashMap;
use std::future::pending;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use console_api::field::{Name, Value};
use console_api::instrument::InstrumentRequest;
use console_api::instrument::instrument_client::InstrumentClient;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData};
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::{Builder, Runtime};
use tokio::task::yield_now;
use tonic::transport::server::{Server, TcpIncoming};
use tracing_subscriber::layer::SubscriberExt;

const SLOW_POLL: Duration = Duration::from_millis(5);

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_metrics_poll_time_histogram().build().unwrap()
}

/// Three polls, of which one is slow.
async fn work() {
    yield_now().await;
    std::thread::sleep(SLOW_POLL);
    yield_now().await;
}

#[test]
fn tokio_metrics_reports_an_intervals_polls() {
    let runtime = runtime();
    let mut intervals = tokio_metrics::RuntimeMonitor::new(runtime.handle()).intervals();
    runtime.block_on(runtime.spawn(work())).unwrap();
    let interval = intervals.next().unwrap();
    assert_eq!((interval.total_polls_count, interval.num_remote_schedules), (3, 1));
    let counts = interval.poll_time_histogram.as_counts();
    assert!(counts.iter().sum::<u64>() == 3 && counts[9] >= 1, "{counts:?}");
    assert!(interval.total_busy_duration >= SLOW_POLL);
    assert_eq!(intervals.next().unwrap().total_polls_count, 0);
}

#[test]
fn opentelemetry_exports_the_runtimes_counters() {
    let exporter = InMemoryMetricExporter::default();
    let provider = SdkMeterProvider::builder().with_periodic_exporter(exporter.clone()).build();
    opentelemetry::global::set_meter_provider(provider.clone());
    let runtime = runtime();
    opentelemetry_instrumentation_tokio::observe_runtime(runtime.handle());
    runtime.block_on(runtime.spawn(work())).unwrap();
    provider.force_flush().unwrap();

    let exports = exporter.get_finished_metrics().unwrap();
    let total = |name| {
        let mut metrics = exports.last()?.scope_metrics().flat_map(|scope| scope.metrics());
        match metrics.find(|metric| metric.name() == name)?.data() {
            AggregatedMetrics::U64(MetricData::Sum(sum)) => Some(sum.data_points().next()?.value()),
            _ => None,
        }
    };
    let names = ["tokio.worker.polls", "tokio.spawned_tasks_count", "tokio.remote_schedules"];
    assert_eq!(names.map(total), [3, 1, 1].map(Some));
}

#[test]
fn a_turmoil_simulation_repeats_from_its_seed() {
    let run = |seed| {
        let mut sim = turmoil::Builder::new().rng_seed(seed).build();
        sim.host("server", || async {
            let listener = turmoil::net::TcpListener::bind((Ipv4Addr::UNSPECIFIED, 80)).await?;
            let (mut stream, _) = listener.accept().await?;
            for _ in 0..32 {
                stream.write_u8(tokio::select! { () = async {} => 0, () = async {} => 1 }).await?;
            }
            Ok(())
        });
        let received = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&received);
        sim.client("client", async move {
            let mut bytes = vec![0; 32];
            turmoil::net::TcpStream::connect("server:80").await?.read_exact(&mut bytes).await?;
            *sink.lock().unwrap() = bytes;
            Ok(())
        });
        sim.run().unwrap();
        (received.lock().unwrap().clone(), sim.elapsed())
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1).0, run(2).0);
}

#[test]
#[should_panic(expected = "a bug in a host")]
fn a_turmoil_simulation_fails_for_a_task_that_nobody_joins() {
    let mut sim = turmoil::Builder::new().build();
    sim.client("client", async {
        tokio::spawn(async { panic!("a bug in a host") });
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    });
    sim.run().unwrap();
}

#[test]
fn the_consoles_client_gets_tasks_with_their_polls_times_wakers_and_waits() {
    let builder = console_subscriber::ConsoleLayer::builder();
    let (layer, server) = builder.publish_interval(Duration::from_millis(10)).build();
    // With one subscriber in the process, `tracing` would ask only the first thread that meets a
    // call site whether that is wanted, and other tests' threads have none.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let subscriber = tracing::Dispatch::new(tracing_subscriber::registry().with(layer));
    let program = runtime();
    let (line, _mutex) = tracing::dispatcher::with_default(&subscriber, || {
        let (line, mutex) = (line!(), Arc::new(tokio::sync::Mutex::new(())));
        let named = |name| tokio::task::Builder::new().name(name);
        program.block_on(async {
            std::mem::forget(mutex.lock().await);
            let theirs = Arc::clone(&mutex);
            named("waits").spawn(async move { drop(theirs.lock().await) }).unwrap();
            named("lost").spawn(pending::<()>()).unwrap();
            named("works").spawn(work()).unwrap().await.unwrap();
        });
        (line, mutex)
    });

    let watch = async {
        let parts = server.into_parts();
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let address = format!("http://{}", incoming.local_addr().unwrap());
        tokio::spawn(parts.aggregator.run());
        let router = Server::builder().add_service(parts.instrument_server);
        tokio::spawn(router.serve_with_incoming(incoming));
        let mut client = InstrumentClient::connect(address).await.unwrap();
        let mut updates = client.watch_updates(InstrumentRequest {}).await.unwrap().into_inner();
        let (mut ids, mut tasks, mut ops, mut resources) =
            (HashMap::new(), HashMap::new(), HashMap::new(), Vec::new());
        while ids.len() < 4 || ops.is_empty() {
            let update = updates.message().await.unwrap().unwrap();
            let news = update.task_update.unwrap();
            for task in news.new_tasks {
                let is_name = |name: &Name| *name == Name::StrName("task.name".into());
                let field =
                    task.fields.into_iter().find(|it| it.name.as_ref().is_some_and(is_name));
                let Some(Value::DebugVal(name)) = field.unwrap().value else { panic!("no name") };
                ids.insert(name, task.id.unwrap().id);
            }
            tasks.extend(news.stats_update);
            ops.extend(update.async_op_update.unwrap().stats_update);
            resources.extend(update.resource_update.unwrap().new_resources);
        }
        (ids, tasks, ops, resources)
    };
    let watch = async { tokio::time::timeout(Duration::from_secs(60), watch).await };
    let (ids, tasks, ops, resources) = runtime().block_on(watch).unwrap();

    let works = &tasks[&ids["works"]];
    let polls = works.poll_stats.unwrap();
    // The console counts the drop of a task's future as one more poll.
    assert_eq!((polls.polls, works.wakes, works.self_wakes), (4, 2, 0));
    assert!(Duration::try_from(polls.busy_time.unwrap()).unwrap() >= SLOW_POLL);
    assert!(Duration::try_from(works.scheduled_time.unwrap()).unwrap() > Duration::ZERO);
    assert!(works.dropped_at.is_some() && tasks[&ids["waits"]].dropped_at.is_none());
    let wakers = |name: &str| tasks[&ids[name]].waker_clones - tasks[&ids[name]].waker_drops;
    assert_eq!((wakers("waits"), wakers("lost")), (1, 0));

    let [mutex] = &resources[..] else { panic!("{resources:?}") };
    assert_eq!(
        (&*mutex.concrete_type, mutex.location.as_ref().unwrap().line),
        ("Mutex", Some(line))
    );
    let waiters = Vec::from_iter(ops.values().map(|op| op.task_id.unwrap().id));
    assert_eq!(waiters, [ids["waits"]]);
}
