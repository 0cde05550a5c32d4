use std::pin::pin;
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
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
fn a_wait_for_room_ends_with_a_flush_or_with_the_store() {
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
    assert!(counters.flushes > 3, "{counters:?}");
    store.close().unwrap();
    assert_eq!(
        block_on(container.ready()).unwrap_err().kind(),
        ErrorKind::Closed
    );
}

/// Runs `work` while a transaction on another thread holds the partition `key`.
fn while_locked<T>(container: &Container, key: i32, work: impl FnOnce() -> T) -> T {
    let ((locked, is_locked), (done, is_done)) = (mpsc::channel(), mpsc::channel::<()>());
    thread::scope(|scope| {
        scope.spawn(move || {
            let hold = container.transaction(key, |transaction| {
                locked.send(()).unwrap();
                _ = is_done.recv();
                transaction.upsert(&json!({"id": "log", "k": key, "seen": []}))
            });
            hold.unwrap()
        });
        is_locked.recv().unwrap();
        let _done = done;
        work()
    })
}

fn note(number: u32) -> Operation<'static> {
    Operation::patch("log", [PatchOperation::add("/seen/-", number)]).key(1)
}

fn seen(container: &Container) -> serde_json::Value {
    body(&container.read(1, "log").unwrap().value.unwrap())["seen"].clone()
}

#[test]
fn writes_behind_a_slow_transaction_hold_no_thread_and_keep_their_order() {
    let (_dir, store, container) = on_disk(Options::new(), plain());
    let source = "function () { getContext().getResponse().setBody(7); }";
    (container.create_script(Script::procedure("seven", source))).unwrap();
    let (mut first, procedure, across) = while_locked(&container, 1, || {
        let mut first = container.submit(note(0));
        drop(container.submit_batch(1, [note(1), note(2)]));
        let procedure = container.submit_procedure(1, "seven", &());
        (3..50).for_each(|number| drop(container.submit(note(number))));
        let own = container.clone();
        let across = store.submit_transaction(move |transaction| {
            transaction
                .on(&own, 3)?
                .create(&json!({"id": "a", "k": 3}))?;
            transaction.on(&own, 1)?.create(&json!({"id": "a", "k": 1}))
        });
        let other_tenant = json!({"id": "a", "k": 2});
        block_on(container.submit(Operation::create(&other_tenant))).unwrap();
        let context = &mut Context::from_waker(Waker::noop());
        assert!(pin!(&mut first).poll(context).is_pending());
        (first, procedure, across)
    });
    // No future has to be polled for the queue to move, and a blocking write joins its end.
    container.execute(note(50)).unwrap();
    assert_eq!(seen(&container), json!(Vec::from_iter(0..=50)));
    assert_eq!(block_on(&mut first).unwrap().status(), 200);
    let procedure = procedure.wait_for_turn();
    assert_eq!(procedure.wait().unwrap().parse::<u32>().unwrap(), 7);
    assert_eq!(block_on(across).unwrap().id(), "a");
}

#[test]
fn a_waker_may_drop_the_last_handle_while_writes_are_queued() {
    /// A task whose runtime is gone: waking it drops what it holds.
    struct Orphan(Mutex<Option<Box<dyn FnOnce() + Send>>>);
    impl Wake for Orphan {
        fn wake(self: Arc<Self>) {
            let end = self.0.lock().unwrap().take();
            end.into_iter().for_each(|end| end());
        }
    }
    let (dir, store, container) = on_disk(Options::new(), plain());
    let ((give, given), (closed, is_closed)) = (mpsc::channel(), mpsc::channel());
    let end = move || {
        drop(given.recv());
        closed.send(()).unwrap();
    };
    let waker = Arc::new(Orphan(Mutex::new(Some(Box::new(end))))).into();
    let writes = while_locked(&container, 1, || {
        let mut writes = [0, 1].map(|number| container.submit(note(number)));
        let polled = pin!(&mut writes[0]).poll(&mut Context::from_waker(&waker));
        assert!(polled.is_pending());
        writes
    });
    give.send((store, container, writes)).unwrap();
    is_closed.recv().unwrap();
    let store = Store::open(dir.path().join("store")).unwrap();
    assert_eq!(seen(&store.container("db", "c").unwrap()), json!([0, 1]));
}

#[test]
fn closing_waits_for_queued_writes() {
    let (dir, store, container) = on_disk(Options::new(), plain());
    while_locked(&container, 1, || {
        (0..200).for_each(|number| drop(container.submit(note(number))));
    });
    drop((store, container));
    let store = Store::open(dir.path().join("store")).unwrap();
    let container = store.container("db", "c").unwrap();
    assert_eq!(seen(&container), json!(Vec::from_iter(0..200)));
}

#[test]
fn writes_that_find_no_room_commit_in_the_order_of_their_calls() {
    let options = Options::new()
        .durability(Durability::Relaxed)
        .memory_bytes(128 << 10);
    let (_dir, store, container) = on_disk(options, plain());
    let submit = |id: u64| {
        let item = json!({"id": id.to_string(), "k": id % 7, "pad": noise(id, 4000)});
        container.submit(Operation::create(&item))
    };
    let writes = Vec::from_iter((0..150).map(submit));
    let lsn = |write| {
        block_on::<Pending<Outcome>>(write)
            .unwrap()
            .item()
            .unwrap()
            .lsn()
    };
    assert!(Vec::from_iter(writes.into_iter().map(lsn)).is_sorted());
    assert!(store.counters().flushes > 3);
}

#[test]
fn a_submitted_closure_panics_in_its_caller_and_frees_its_partitions() {
    let (_dir, store, container) = on_disk(Options::new(), plain());
    let own = container.clone();
    let pending = store.submit_transaction::<(), Error>(move |transaction| {
        transaction
            .on(&own, 1)?
            .create(&json!({"id": "a", "k": 1}))?;
        std::panic::resume_unwind(Box::new("mine"))
    });
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| pending.wait()));
    assert_eq!(panic.err().unwrap().downcast_ref(), Some(&"mine"));
    container.create(&json!({"id": "a", "k": 1})).unwrap();
}

#[test]
fn a_query_streams_from_one_snapshot_and_goes_on_past_a_misfit() {
    let (_dir, store, container) = on_disk(Options::new().durability(Durability::Relaxed), plain());
    for n in 0..500 {
        container
            .create(&json!({"id": n.to_string(), "k": n % 3, "n": n}))
            .unwrap();
    }
    let query = || container.query("SELECT VALUE c.n FROM c ORDER BY c.n");
    let bytes = block_on(async {
        let (mut stream, mut fits) = (query().stream_as::<u8>(), Vec::new());
        while let Some(result) = stream.next().await {
            fits.push(result.map_err(|error| error.kind()));
        }
        fits
    });
    let expected = (0..500).map(|n| u8::try_from(n).map_err(|_| ErrorKind::TypeMismatch));
    assert_eq!(bytes, Vec::from_iter(expected));

    let mut rows = query().stream();
    assert_eq!(block_on(rows.try_next()).unwrap().unwrap().to_string(), "0");
    container.delete_all(1).unwrap().run().unwrap();
    assert_eq!(block_on(rows.try_collect()).unwrap().len(), 499);

    let mut wrong = container.query("SELEKT").stream();
    assert_eq!(block_on(wrong.next()).unwrap().unwrap_err().status(), 400);
    assert!(block_on(wrong.next()).is_none());
    drop(wrong);
    let path = store.path();
    drop((store, container));
    Store::open(path).unwrap();
}

const ENDLESS: &str = "SELECT VALUE COUNT(1) FROM c JOIN a IN c.n JOIN b IN c.n JOIN d IN c.n JOIN e IN c.n WHERE a + b + d + e < 0";

fn begin_endless(query: QueryBuilder<'static>) -> Stream<Row> {
    let (mut stream, context) = (query.stream(), &mut Context::from_waker(Waker::noop()));
    assert!(futures_core::Stream::poll_next(pin!(&mut stream), context).is_pending());
    stream
}

#[test]
fn polling_a_slow_query_does_not_wait_and_dropping_it_stops_it() {
    let (_dir, store, container) = on_disk(Options::new(), plain());
    (container.create(&json!({"id": "a", "k": 1, "n": Vec::from_iter(0..1000)}))).unwrap();
    let shared = Cancel::new();
    // More of each than the pool has threads, so a later query ends only if they were stopped.
    for _ in 0..20 {
        drop(begin_endless(container.query(ENDLESS)));
        drop(begin_endless(container.query(ENDLESS).cancel(&shared)));
    }
    let ids = container.query("SELECT VALUE c.id FROM c").cancel(&shared);
    assert_eq!(
        block_on(ids.stream_as::<String>().try_collect()).unwrap(),
        ["a"]
    );
    store.close().unwrap();
}

#[test]
fn a_read_that_no_one_awaits_does_not_keep_the_store_open() {
    let (_dir, store, container) = on_disk(Options::new(), plain());
    (container.create(&json!({"id": "a", "k": 1, "n": Vec::from_iter(0..1000)}))).unwrap();
    // These take all of the pool's threads, so that the feed's read stays in its queue.
    let queries = Vec::from_iter((0..17).map(|_| begin_endless(container.query(ENDLESS))));
    let feed = container.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Beginning);
    let mut pages = feed.unwrap().stream(1);
    let context = &mut Context::from_waker(Waker::noop());
    assert!(pin!(pages.next()).poll(context).is_pending());
    let path = store.path();
    drop((store, container, pages));
    assert_eq!(Store::open(&path).unwrap_err().kind(), ErrorKind::Locked);
    drop(queries);
    Store::open(path).unwrap();
}

#[test]
fn a_submitted_script_does_not_run_in_the_call() {
    let (_dir, store, container) = on_disk(Options::new(), plain());
    let source =
        "function () { __.createDocument(__.getSelfLink(), {id: 'log', k: 1, seen: []}); }";
    (container.create_script(Script::procedure("begin", source))).unwrap();
    // Each closure waits for this thread, so the pool has no thread for the script meanwhile.
    let (have_begun, may_end) = (Arc::new(Barrier::new(17)), Arc::new(Barrier::new(17)));
    for _ in 0..16 {
        let (have_begun, may_end) = (have_begun.clone(), may_end.clone());
        drop(
            store.submit_transaction(move |_| Ok::<_, Error>((have_begun.wait(), may_end.wait()))),
        );
    }
    have_begun.wait();
    let script = container.submit_procedure(1, "begin", &());
    container.create(&json!({"id": "other", "k": 2})).unwrap();
    let has_run = container.read(1, "log").unwrap().is_some();
    let later = container.submit(note(7));
    // A caller who blocks anyway needs no thread of the pool.
    script.wait().unwrap();
    may_end.wait();
    later.wait().unwrap();
    assert!(!has_run);
    assert_eq!(seen(&container), json!([7]));
}

#[test]
fn a_feed_streams_pages_with_tokens_until_the_store_closes() {
    let (_dir, store, container) = on_disk(Options::new().durability(Durability::Relaxed), plain());
    let stream = |start| {
        let feed = container.changes(FeedMode::LatestVersion, Scope::key(1), start);
        feed.unwrap().stream(1)
    };
    let mut pages = stream(FeedStart::Now);
    let context = &mut Context::from_waker(Waker::noop());
    assert!(pin!(pages.next()).poll(context).is_pending());
    for (id, key) in [("other", 2), ("a", 1), ("b", 1)] {
        container.create(&json!({"id": id, "k": key})).unwrap();
    }
    let first = block_on(pages.next()).unwrap().unwrap();
    assert_eq!(Vec::from_iter(first.results.iter().map(Change::id)), ["a"]);
    for pages in [
        &mut pages,
        &mut stream(FeedStart::Token(first.token.unwrap())),
    ] {
        assert_eq!(
            block_on(pages.next()).unwrap().unwrap().results[0].id(),
            "b"
        );
    }
    store.close().unwrap();
    assert_eq!(
        block_on(pages.next()).unwrap().unwrap_err().kind(),
        ErrorKind::Closed
    );
    assert!(block_on(pages.next()).is_none());
}

#[test]
fn a_consumer_is_woken_by_a_change_and_not_by_its_own_checkpoint() {
    let (_dir, store, container) = on_disk(Options::new(), plain());
    let consumer = (container.consumer("reader", FeedMode::LatestVersion, FeedStart::Now)).unwrap();
    let handle_two = async {
        let mut ids = Vec::new();
        for _ in 0..2 {
            consumer.changed().await?;
            let own = consumer.clone();
            let page = store.submit_transaction(move |transaction| transaction.consume(&own, 1));
            ids.push(page.await?[0].id().to_owned());
        }
        Ok::<_, Error>(ids)
    };
    thread::scope(|scope| {
        let handled = scope.spawn(|| block_on(handle_two).unwrap());
        for id in ["a", "b"] {
            container.create(&json!({"id": id, "k": 1})).unwrap();
            while container.consumers().unwrap()[0].lag_changes > 0 && !handled.is_finished() {
                thread::yield_now();
            }
        }
        assert_eq!(handled.join().unwrap(), ["a", "b"]);
    });
}

#[test]
fn a_wait_for_a_change_that_cannot_become_durable_fails() {
    let bench = Bench::with(Options::new().durability(Durability::Relaxed));
    let container = bench.create(plain());
    let feed = container.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Now);
    let mut feed = feed.unwrap();
    container.create(&json!({"id": "a", "k": 1})).unwrap();
    (bench.disk).plan_fault(bench.disk.calls(), lumbung_simulation::Fault::Refused);
    let errors = [
        feed.wait(Duration::MAX).err(),
        block_on(feed.changed()).err(),
        block_on(feed.stream(1).try_collect()).err(),
    ];
    assert_eq!(
        errors.map(|error| error.unwrap().kind()),
        [ErrorKind::Io; 3]
    );
}
