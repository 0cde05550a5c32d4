use std::time::{Duration, UNIX_EPOCH};

use lumbung::Charge;

use super::*;
use crate::request_log::Failure;

fn record(history: &History, second: u64, status: u16, cause: Option<&str>) {
    let request = RequestRecord {
        resource: "items",
        action: "read",
        path: &second,
        status,
        charge: Charge::ZERO,
        took: Duration::ZERO,
        failure: cause.map(Failure::Refusal),
    };
    history.record(&request, true, UNIX_EPOCH + Duration::from_secs(second));
}

#[test]
fn successes_push_out_older_requests_but_no_failure() {
    let history = History::new();
    record(&history, 1, 400, Some(&"é".repeat(300)));
    std::thread::scope(|threads| {
        for first in [2, 3] {
            let (history, seconds) = (&history, (first..1000).step_by(2));
            let recording =
                threads.spawn(move || seconds.for_each(|at| record(history, at, 200, None)));
            recording.join().unwrap();
        }
    });
    let recent = history.requests(false);
    assert_eq!(
        (recent.len(), &*recent[0].path),
        (RECENT_REQUESTS_MAX, "999")
    );
    assert!(recent.iter().all(|request| request.cause.is_empty()));
    let causes = Vec::from_iter(
        history
            .requests(true)
            .into_iter()
            .map(|failure| failure.cause),
    );
    assert_eq!(causes, ["é".repeat(256) + "…"]);
}

#[test]
fn a_second_counts_only_its_own_requests() {
    let history = History::new();
    for second in 5_000..7_000 {
        record(&history, second, 200, None);
    }
    record(&history, 6_999, 429, None);
    let load = history.load(7_100);
    assert_eq!(load.iter().map(|second| second.requests).sum::<u64>(), 801);
    assert_eq!((load[799].requests, load[799].throttled), (2, 1));
    assert_eq!(load[800], Load::default());
}
