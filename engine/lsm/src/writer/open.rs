//! Recovers a store for writing.

use std::collections::BTreeSet;
use std::sync::Arc;

use lumbung_wal::Position;

use super::Writer;
use crate::archive::{Archiver, Origin};
use crate::bucket::Prefix;
use crate::commit::{CommitPipeline, RESERVED_NUMBERS};
use crate::context::Context;
use crate::definition::Definition;
use crate::disk::{FileName, SpaceReserve};
use crate::error::Result;
use crate::garbage::UnusedTables;
use crate::ids::Lsn;
use crate::manifest::{
    Identity, ManifestState, ManifestWriter, SegmentMeta, Watermarks, read_state,
};
use crate::recovery::Replay;
use crate::repair::{keep_torn_segments, refuse_newer_tables, resume_clock, rewrite_unsynced};
use crate::wal::Segments;

impl<D: Definition> Writer<D> {
    /// Recovers the store, and starts its background tasks. No stored file is changed until all
    /// of the manifest and the WAL has been read.
    pub(crate) fn open(context: Arc<Context<D>>) -> Result<Arc<Self>> {
        let (dir, options) = (&context.dir, &context.options);
        let lock = dir.lock_for_writing()?;
        let names = dir.list()?;
        let new_identity = || Identity::new(dir, context.clock().now_micros(), 0);
        if names.contains(&FileName::Manifest) {
            // It may come from a process that died before its name was durable.
            dir.sync()?;
        } else {
            // The manifest comes first: other files without one mean that it was lost.
            let state = ManifestState {
                identity: new_identity()?,
                ..ManifestState::default()
            };
            ManifestWriter::create(dir, state, 0)?;
        }
        let (mut stored, file) = read_state(dir)?;
        if file.is_version_1() {
            stored.identity.secret = new_identity()?.secret;
        }
        refuse_newer_tables(dir, &stored)?;
        let mut replay = Replay::new();
        replay.rebase(&context, &stored)?;
        let end = replay.read_wal(&context)?;

        let reserve = SpaceReserve::new(
            dir.clone(),
            options.reserve_bytes(replay.state.estimate_bytes()),
        );
        if let Err(error) = reserve.restore() {
            tracing::warn!(%error, "the disk is too full to write; until there is room, only deletes are taken");
        }
        rewrite_unsynced(dir, &stored, &end)?;
        end.warn_if_torn(&context);
        reserve.spend(|| keep_torn_segments(dir, &end))?;
        dir.touch(FileName::WalLock)?;
        // Tables that no tree uses are left of unfinished work, and become garbage.
        let tables = &context.resources.tables;
        (names.iter().filter_map(FileName::table)).for_each(|id| drop(tables.get(id)));
        tables.observe(stored.watermarks.last_file);
        let unused = UnusedTables::open(tables, &names)?;

        // The old tail may hold frames from beyond a torn write, so the WAL goes on in a new segment.
        let present = BTreeSet::from_iter(names.iter().filter_map(FileName::segment));
        let last_segment = present
            .iter()
            .fold(stored.watermarks.last_segment, |a, b| a.max(*b));
        let mut segments = Segments::new(
            dir.clone(),
            options,
            stored.identity.store_id,
            last_segment.saturating_add(1),
        );
        segments.retire(&present - &end.segments.iter().map(|segment| segment.id).collect());
        let first = reserve.spend(|| {
            if !reserve.is_held() {
                segments.shrink();
            }
            segments.prepare()
        })?;

        let recovered_lsn = replay.last_lsn();
        let lsn = resume_clock(&context, &mut replay)?;
        let Replay {
            mut state,
            keyspaces,
            wal_bytes,
            ..
        } = replay;
        let start = Position::start_of(first.header.id);
        state.segments = [
            &end.segments[..],
            &[SegmentMeta {
                id: start.segment,
                end: None,
            }],
        ]
        .concat();
        state.watermarks = Watermarks {
            synced_lsn: lsn,
            catalog_lsn: lsn,
            reserved_lsn: Lsn(lsn.0 + RESERVED_NUMBERS),
            reserved_serial: state.watermarks.reserved_serial + RESERVED_NUMBERS,
            wal_synced: (start.segment, start.offset),
            last_file: tables.last_file(),
            last_segment: start.segment,
            clock: context.clock().state(),
            unarchived_after: state.watermarks.unarchived_after.or(Some(recovered_lsn)),
        };
        let manifest = reserve
            .spend(|| ManifestWriter::create(dir, state.clone(), options.manifest_bytes_min()))?;
        context.adopt(&state);
        *context.keyspaces.write() = keyspaces;

        let marks = &state.watermarks;
        let pipeline = CommitPipeline::new(context.clone(), reserve, first, marks, wal_bytes);
        let writer = Self::assemble(context, lock, pipeline, manifest, (unused, segments));
        (writer.start_archiver(recovered_lsn))
            .and_then(|()| writer.start_tasks())
            .inspect_err(|_| _ = writer.close(Vec::new))?;
        Ok(writer)
    }

    fn start_archiver(&self, recovered_lsn: Lsn) -> Result<()> {
        let (context, options) = (&self.context, &self.context.options);
        let Some((archive, unshipped)) = options.archive.as_ref().zip(context.unshipped.clone())
        else {
            return Ok(());
        };
        let origin = Origin {
            context: context.clone(),
            pipeline: self.pipeline.clone(),
            versions: self.versions.clone(),
            flusher: self.flusher.clone(),
            unshipped,
        };
        let prefix = Prefix::new(archive.bucket.clone(), options);
        let archiver = Archiver::open(origin, prefix, archive.retention, recovered_lsn)?;
        _ = self.archiver.set(archiver);
        Ok(())
    }
}
