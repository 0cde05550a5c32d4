use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::thread::{self, Thread};
use std::time::Duration;

use lumbung::*;
use serde_json::json;

use crate::support::*;

/// The least that can be called a runtime.
fn block_on<F: Future + Send>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (waker, mut future) = (Arc::new(Unpark(thread::current())).into(), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

#[test]
fn one_thread_keeps_many_writes_in_flight() {
    let (_dir, _store, container) = on_disk(Options::new(), plain());
    let submit = |id: u32| {
        container.submit(Operation::create(
            &json!({"id": (id % 300).to_string(), "k": 1}),
        ))
    };
    let writes: Vec<_> = (0..301).map(submit).collect();
    let statuses = block_on(async {
        let mut statuses = Vec::new();
        for write in writes {
            statuses.push(
                write
                    .await
                    .map_or_else(|error| error.status(), |outcome| outcome.status()),
            );
        }
        statuses
    });
    assert_eq!(statuses, [vec![201; 300], vec![409]].concat());
    assert_eq!(ids(&container, Scope::All).len(), 300);
}

#[test]
fn a_write_is_seen_only_once_it_is_durable_and_so_is_a_conflict_with_it() {
    let bench = Bench::new();
    let container = bench.create(plain());
    let item = json!({"id": "a", "k": 1});
    let first = container.submit(Operation::create(&item));
    assert!(container.read(1, "a").unwrap().is_none());
    assert_eq!(container.create(&item).unwrap_err().status(), 409);
    assert_eq!(ids(&bench.after_power_cut().container(), Scope::All), ["a"]);
    first.wait().unwrap();
}

#[test]
fn a_submitted_batch_or_closure_sees_earlier_ones_and_is_durable_when_it_ends() {
    let bench = Bench::new();
    let container = bench.create(plain());
    let item = |id: &str| json!({"id": id, "k": 1});
    let (a, b) = (item("a"), item("b"));
    let batch = container.submit_batch(1, [Operation::create(&a), Operation::create(&b)]);
    let closure = container.submit_transaction(1, |transaction| {
        transaction.delete("a")?;
        transaction.create(&item("c"))
    });
    assert!(ids(&container, Scope::All).is_empty());
    assert_eq!(closure.wait().unwrap().value.id(), "c");
    let recovered = bench.after_power_cut();
    assert_eq!(ids(&recovered.container(), Scope::All), ["b", "c"]);
    assert_eq!(batch.wait().unwrap().value.len(), 2);
}

#[test]
fn a_waiting_reader_is_woken_by_its_own_scope_or_by_the_end() {
    let (_dir, store, container) = on_disk(Options::new(), plain());
    let feed = || {
        container
            .changes(FeedMode::LatestVersion, Scope::key("mine"), FeedStart::Now)
            .unwrap()
    };
    let (mut awaiting, mut blocking) = (feed(), feed());
    container.create(&json!({"id": "a", "k": "other"})).unwrap();
    assert!(!blocking.wait(Duration::from_millis(1)).unwrap());
    thread::scope(|scope| {
        scope.spawn(|| block_on(awaiting.changed()).unwrap());
        scope.spawn(|| assert!(blocking.wait(Duration::MAX).unwrap()));
        drop(container.submit(Operation::create(&json!({"id": "b", "k": "mine"}))));
    });
    assert_eq!(
        [&mut awaiting, &mut blocking].map(|feed| feed.next_page(9).unwrap()[0].id().to_owned()),
        ["b", "b"]
    );
    thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(
                block_on(awaiting.changed()).unwrap_err().kind(),
                ErrorKind::Closed
            )
        });
        store.close().unwrap();
    });
}

#[test]
fn a_write_that_awaits_room_never_stalls_its_thread() {
    let options = Options::new()
        .durability(Durability::Relaxed)
        .memory_bytes(128 << 10);
    let (_dir, store, container) = on_disk(options, plain());
    block_on(async {
        for id in 0..200 {
            container.ready().await.unwrap();
            let item = json!({"id": id.to_string(), "k": 1, "pad": noise(id, 2000)});
            container.submit(Operation::create(&item)).await.unwrap();
        }
    });
    let counters = store.counters();
    assert!(counters.flushes > 3 && counters.stalls == 0, "{counters:?}");
    store.close().unwrap();
    assert_eq!(
        block_on(container.ready()).unwrap_err().kind(),
        ErrorKind::Closed
    );
}
