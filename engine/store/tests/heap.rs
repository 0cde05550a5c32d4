//! The memory budget, against the heap that the process really takes. The allocator counts every
//! thread's bytes, so this is the one test of its program.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lumbung::{ContainerDefinition, Durability, Json, Options, Scope};
use lumbung_lsm::SystemDisk;
use lumbung_simulation::SimClock;

const BUDGET_BYTES: usize = 24 << 20;

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(old_bytes: usize, new_bytes: usize) {
    let change = new_bytes.wrapping_sub(old_bytes);
    let bytes = HEAP_BYTES.fetch_add(change, Relaxed).wrapping_add(change);
    PEAK_BYTES.fetch_max(bytes, Relaxed);
}

// SAFETY: each call goes to the system's allocator with its arguments unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_bytes: usize) -> *mut u8 {
        count(layout.size(), new_bytes);
        // SAFETY: as above.
        unsafe { System.realloc(pointer, layout, new_bytes) }
    }
}

fn item(number: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(number);
    let text = String::from_iter((0..1500).map(|_| rng.lowercase()));
    let values = Vec::from_iter((0..60).map(|_| rng.u8(..50)));
    format!(
        r#"{{"id":"{number}","k":{},"text":"{text}","a":{values:?}}}"#,
        number % 50
    )
}

#[test]
fn compactions_stay_within_a_quarter_and_writers_snapshots_and_queries_within_the_rest() {
    let dir = tempfile::tempdir().unwrap();
    let clock = Arc::new(SimClock::at_micros(1_800_000_000_000_000));
    let options = (Options::new().durability(Durability::Relaxed))
        .memory_bytes(BUDGET_BYTES)
        .simulated(Arc::new(SystemDisk), clock);
    let store = options.open(dir.path()).unwrap();
    let definition = ContainerDefinition::new("c", ["/k"]);
    let database = store.create_database("db").unwrap();
    let container = database.create_container(definition).unwrap();
    let mut numbers = 0..;
    let mut write = || {
        let json = item(numbers.next().unwrap());
        container.create(Json(json.as_bytes())).unwrap();
    };
    // Nothing is flushed before a writer stalls, so each memtable is as large as it may be.
    let mut pin_full_memtable = || {
        let (stalls, mut writes) = (store.counters().stalls, 1);
        write();
        let scan = container.scan(Scope::All).unwrap();
        while store.counters().stalls == stalls {
            write();
            writes += 1;
        }
        (scan, writes)
    };
    let sort = |keys: u32| {
        let text = format!("SELECT VALUE c.text FROM c WHERE c.k < {keys} ORDER BY REVERSE(c.id)");
        let mut rows = container.query(&text).run().unwrap();
        rows.next().unwrap().unwrap();
        rows
    };
    let peak_bytes = || PEAK_BYTES.swap(0, Relaxed);

    let (_, usual_writes) = pin_full_memtable();
    store.settle().unwrap();
    let first_sort = sort(25);
    let pinned = [(); 2].map(|()| pin_full_memtable());
    let later_sort = sort(50);
    let (bytes, share_bytes) = (peak_bytes(), BUDGET_BYTES / 4 * 3);
    assert!(pinned[0].1 < usual_writes && pinned[1].1 < pinned[0].1);
    assert!(
        (share_bytes * 3 / 4..=share_bytes).contains(&bytes),
        "{bytes}"
    );

    drop((pinned, first_sort, later_sort));
    store.settle().unwrap();
    peak_bytes();
    container.compact().unwrap();
    let bytes = peak_bytes();
    assert!(
        store.counters().compactions > 0 && bytes <= BUDGET_BYTES / 4,
        "{bytes}"
    );

    // Together their vectors would take 4,000 bytes for each row.
    let sums = Vec::from_iter((0..1000).map(|number| format!("SUM(c.k + {number})")));
    let text = format!("SELECT VALUE [{}] FROM c", sums.join(","));
    let sums: Vec<u64> = container.query(&text).first().unwrap().unwrap();
    let (rows, bytes) = (numbers.start, peak_bytes());
    assert_eq!(sums[999] - sums[0], 999 * rows);
    assert!(bytes <= BUDGET_BYTES / 2 && rows > 5000, "{bytes}, {rows}");
}
