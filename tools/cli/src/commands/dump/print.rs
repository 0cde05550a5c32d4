//! Prints the parts of a dump, a line for each.

use anyhow::{Result, ensure};
use lumbung::ChangeKind;
use lumbung::inspect::{Part, Row, RowContent};

use crate::arguments::FormatArgs;
use crate::output::{Output, count};

pub(super) struct Printer<'a> {
    out: &'a mut Output,
    format: FormatArgs,
    parts: u64,
    corruptions: u64,
}

impl<'a> Printer<'a> {
    pub(super) fn new(out: &'a mut Output, format: FormatArgs) -> Self {
        Self {
            out,
            format,
            parts: 0,
            corruptions: 0,
        }
    }

    pub(super) fn print(&mut self, part: &Part) -> Result<()> {
        self.parts += 1;
        self.corruptions += u64::from(matches!(part, Part::Corruption(_)));
        if self.format.json {
            return self.out.json(part);
        }
        self.out.line(describe(part))?;
        match part {
            Part::Edit { changes, .. } => changes
                .iter()
                .try_for_each(|change| self.out.line(format_args!("  {change}"))),
            Part::Container {
                definition: Some(json),
                ..
            } => self.out.line(format_args!("  definition {json}")),
            _ => Ok(()),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.parts == 0
    }

    /// Fails if the dump met corruption.
    pub(super) fn finish(self) -> Result<()> {
        ensure!(
            self.corruptions == 0,
            "met {}",
            count(self.corruptions, "corruption")
        );
        Ok(())
    }
}

fn describe(part: &Part) -> String {
    match part {
        Part::Edit {
            offset,
            bytes,
            synced_lsn,
            time_micros,
            ..
        } => {
            let time = time(*time_micros);
            format!("edit at {offset}: {bytes} bytes, {time}, synced through LSN {synced_lsn}")
        }
        Part::Store {
            store_id,
            synced_lsn,
            reserved_lsn,
            segments,
            ..
        } => {
            format!(
                "store {store_id}: synced through LSN {synced_lsn}, reserved through {reserved_lsn}, WAL segments {segments:?}"
            )
        }
        Part::Record { name, value } => format!("record {name}: {value}"),
        Part::Container {
            container,
            number,
            horizon,
            ..
        } => {
            format!("container {container}: number {number}, horizon at LSN {horizon}")
        }
        Part::PhysicalPartition {
            id,
            parents,
            range,
            flushed_lsn,
        } => {
            let (min, max) = (&range.min_inclusive, &range.max_exclusive);
            format!(
                "  physical partition {id}: hashes {min:?} to {max:?}, parents {parents:?}, flushed through LSN {flushed_lsn}"
            )
        }
        Part::ListedTable {
            file,
            run,
            bytes,
            items,
            history_rows,
            last_lsn,
            share,
        } => {
            let (items, history) = (count(*items, "item"), count(*history_rows, "history row"));
            let percent = share * 100.0;
            format!(
                "    table {file}: run {run}, {bytes} bytes, {items}, {history}, through LSN {last_lsn}, {percent:.0}% in this partition"
            )
        }
        Part::Segment { file, bytes } => format!("segment {file}: {bytes} bytes"),
        Part::Transaction {
            offset,
            bytes,
            lsn,
            time_micros,
            container,
        } => {
            let (time, container) = (
                time(*time_micros),
                container.as_deref().unwrap_or("no rows"),
            );
            format!("  transaction at {offset}: {bytes} bytes, LSN {lsn}, {time}, {container}")
        }
        Part::Tear { offset } => format!("  torn at {offset}: an opening drops all that follows"),
        Part::End { offset } => format!("  end at {offset}"),
        Part::Table {
            file,
            bytes,
            container,
        } => {
            let container = container.as_deref().unwrap_or("container unknown");
            format!("table {file}: {bytes} bytes, {container}")
        }
        Part::Section {
            name,
            offset,
            bytes,
        } => format!("  section {name} at {offset}: {bytes} bytes"),
        Part::SearchIndex { contents } => format!("    {contents}"),
        Part::IndexedPath {
            path,
            terms,
            postings,
            rows,
        } => {
            let (terms, postings) = (
                count((*terms).into(), "value"),
                count((*postings).into(), "posting"),
            );
            format!(
                "    path {path}: {terms}, {postings}, in {}",
                count((*rows).into(), "row")
            )
        }
        Part::ChangeOrder {
            rows,
            first_lsn,
            last_lsn,
        } => {
            format!(
                "    {} for the change feed, from LSN {first_lsn} to {last_lsn}",
                count(*rows as u64, "row")
            )
        }
        Part::Block {
            offset,
            bytes,
            plain_bytes,
            rows,
        } => {
            let rows = count(*rows as u64, "row");
            format!("  block at {offset}: {bytes} bytes, {plain_bytes} unpacked, {rows}")
        }
        Part::Place { file, offset } => format!("{file} at {offset}"),
        Part::Row(row) => describe_row(row),
        Part::Corruption(corruption) => format!("FAULT {corruption}"),
    }
}

fn describe_row(row: &Row) -> String {
    let content = match &row.content {
        RowContent::Item {
            id, change, item, ..
        } => {
            let change = match change {
                Some(ChangeKind::Create) => "create",
                Some(ChangeKind::Replace) => "replace",
                Some(ChangeKind::Delete) => "delete",
                Some(ChangeKind::Expire) => "expire",
                None => "tombstone",
            };
            format!(
                "{change} {id:?} {}",
                item.as_ref().map_or("", |json| json.get())
            )
        }
        RowContent::Unique {
            number,
            values,
            owner: Some(owner),
        } => format!("unique key {number}: {values} held by {owner:?}"),
        RowContent::Unique {
            number,
            values,
            owner: None,
        } => format!("unique key {number}: {values} released"),
        RowContent::Checkpoint {
            consumer,
            consumed_lsn,
        } => match consumed_lsn {
            Some(lsn) => format!("consumer {consumer:?} at LSN {lsn}"),
            None => format!("consumer {consumer:?} dropped"),
        },
        RowContent::Corrupt { key, value } => format!("corrupt row: key {key}, value {value}"),
    };
    let key = row
        .partition_key
        .as_ref()
        .map_or("[?]".into(), ToString::to_string);
    format!(
        "    LSN {} {} {key} {}",
        row.lsn,
        time(row.time_micros),
        content.trim_end()
    )
}

/// A corrupt file may hold a number that is no date.
fn time(micros: u64) -> String {
    let time = i64::try_from(micros)
        .ok()
        .and_then(|micros| jiff::Timestamp::from_microsecond(micros).ok());
    time.map_or_else(|| format!("{micros} µs"), |time| format!("{time:.6}"))
}
