//! Prints the counts that a load ends with.

use lumbung_load::Summary;

use crate::output::{count, note};

/// Prints the counts if any item was not stored as it was given, or lacks its key.
pub(crate) fn note_surprises(summary: &Summary) {
    let changed = summary.given_ids + summary.ids_from_numbers + summary.ids_from_underscore_id;
    if changed + summary.lacking_key > 0 {
        note_summary(summary);
    }
}

/// Prints the counts on standard error.
pub(crate) fn note_summary(summary: &Summary) {
    note(format_args!("written: {}", summary.written));
    note(format_args!("given ids: {}", summary.given_ids));
    for (label, ids) in [
        ("numeric ids made text", summary.ids_from_numbers),
        ("ids taken from _id", summary.ids_from_underscore_id),
    ] {
        if ids > 0 {
            note(format_args!("{label}: {ids}"));
        }
    }
    let miscased = summary
        .miscased_path
        .as_ref()
        .map(|path| format!(" (found {path}, which differs only by case)"));
    note(format_args!(
        "lacking the partition key: {}{}",
        summary.lacking_key,
        miscased.unwrap_or_default()
    ));
    let conflicts =
        (summary.conflicts > 0).then(|| format!(" ({})", count(summary.conflicts, "conflict")));
    note(format_args!(
        "rejected: {}{}",
        summary.rejected,
        conflicts.unwrap_or_default()
    ));
}
