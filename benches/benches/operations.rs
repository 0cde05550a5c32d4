//! The time of single operations on a settled store, for comparing one change with the last.

#![expect(
    clippy::unwrap_used,
    reason = "a failed operation must end the benchmark"
)]

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use lumbung::{Json, PatchOperation, Query, Scope};
use lumbung_benches::{Scratch, definition};

const ITEMS: u64 = 100_000;

fn operations(criterion: &mut Criterion) {
    let scratch = Scratch::new(definition()).unwrap();
    let (container, items) = (&scratch.container, scratch.fill(ITEMS).unwrap());
    let mut rng = fastrand::Rng::with_seed(1);
    let mut time = |name: &str, call: &dyn Fn(lumbung_benches::Item)| {
        criterion.bench_function(name, |bencher| {
            let draw = || items.revision(rng.u64(..ITEMS), rng.u32(..1000));
            bencher.iter_batched(draw, call, BatchSize::SmallInput);
        });
    };
    let query = Query::prepare("SELECT * FROM c WHERE c.userId = @user").unwrap();

    time("read", &|item| {
        assert!(container.read(item.tenant, &item.id).unwrap().is_some())
    });
    time("partition-read", &|item| {
        assert!(container.scan(Scope::key(item.tenant)).unwrap().count() > 0)
    });
    time("equality", &|item| {
        assert!(
            container
                .query(&query)
                .parameter("@user", &item.user)
                .run()
                .unwrap()
                .count()
                > 0
        )
    });
    time("replace", &|item| {
        _ = container.replace(&item.id, Json(&item.json)).unwrap()
    });
    time("patch", &|item| {
        _ = container
            .patch(item.tenant, &item.id, [PatchOperation::incr("/age", 1)])
            .unwrap()
    });

    let mut numbers = ITEMS..;
    criterion.bench_function("create", |bencher| {
        let next = || items.item(numbers.next().unwrap());
        bencher.iter_batched(
            next,
            |item| container.create(Json(item.json)).unwrap(),
            BatchSize::SmallInput,
        );
    });
}

criterion_group!(benches, operations);
criterion_main!(benches);
