//! One upload: the thread that loads it, and what requests can learn of that.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use lumbung::{Charge, Container};
use lumbung_load::{Entry, Load, Settings, Summary, Watcher, decode};
use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};
use uuid::Uuid;

use super::parts::{self, PartReader, PartWriter};
use crate::api_error::{ApiError, Result};

/// Later ones are only counted.
const LISTED_REJECTIONS_MAX: usize = 200;
const REASON_BYTES_MAX: usize = 512;

pub(crate) struct Upload {
    pub(super) id: String,
    pub(crate) container_rid: String,
    state: Mutex<State>,
    /// Ends a wait for throughput.
    stopped: Condvar,
}

struct State {
    parts: PartWriter,
    summary: Summary,
    reported_charge: Charge,
    rejections: Vec<Value>,
    has_been_throttled: bool,
    is_stopping: bool,
    /// Once this is set, the summary is final.
    outcome: Option<std::result::Result<(), String>>,
}

impl Upload {
    pub(crate) fn start(
        container: Container,
        settings: Settings,
        upsert: bool,
        file_bytes: u64,
    ) -> Result<Arc<Self>> {
        let (writer, reader) = parts::pipe(file_bytes);
        let upload = Arc::new(Self {
            id: Uuid::new_v4().to_string(),
            container_rid: container.system_properties().rid,
            state: Mutex::new(State {
                parts: writer,
                summary: Summary::default(),
                reported_charge: Charge::ZERO,
                rejections: Vec::new(),
                has_been_throttled: false,
                is_stopping: false,
                outcome: None,
            }),
            stopped: Condvar::new(),
        });
        let shared = upload.clone();
        let thread = std::thread::Builder::new().name("upload".into());
        (thread.spawn(move || shared.run(reader, &container, settings, upsert)))
            .map_err(ApiError::internal)?;
        Ok(upload)
    }

    fn run(&self, file: PartReader, container: &Container, settings: Settings, upsert: bool) {
        let mut summary = Summary::default();
        let loaded = (decode(file).and_then(|text| Load::open(text, settings)))
            .and_then(|load| load.run(container, upsert, &mut &*self, &mut summary));
        let mut state = self.state.lock();
        state.parts.close();
        state.summary = summary;
        state.outcome = Some(loaded.map_err(|error| format!("{error:#}")));
    }

    pub(crate) fn offer(&self, offset: u64, part: &[u8]) -> Result<()> {
        self.state.lock().parts.offer(offset, part)
    }

    /// What has been written stays.
    pub(crate) fn stop(&self) {
        let mut state = self.state.lock();
        state.is_stopping |= state.outcome.is_none();
        state.parts.close();
        self.stopped.notify_all();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().outcome.is_some()
    }

    /// The status, and the charge since the last report.
    pub(crate) fn report(&self) -> (Value, Charge) {
        let mut state = self.state.lock();
        let (phase, error) = match &state.outcome {
            None => ("running", None),
            Some(Ok(())) => ("done", None),
            Some(Err(_)) if state.is_stopping => ("stopped", None),
            Some(Err(error)) => ("failed", Some(error)),
        };
        let status = json!({
            "id": self.id,
            "state": phase,
            "error": error,
            "takenBytes": state.parts.taken_bytes,
            "hasBeenThrottled": state.has_been_throttled,
            "summary": state.summary,
            "rejections": state.rejections,
        });
        let spent = state.summary.charge;
        (
            status,
            spent.saturating_sub(std::mem::replace(&mut state.reported_charge, spent)),
        )
    }
}

impl Watcher for &Upload {
    fn advance(&mut self, summary: &Summary) -> anyhow::Result<()> {
        let mut state = self.state.lock();
        state.summary.clone_from(summary);
        ensure!(!state.is_stopping, "the upload was stopped");
        Ok(())
    }

    fn wait(&mut self, time: Duration, summary: &Summary) -> anyhow::Result<()> {
        let mut state = self.state.lock();
        state.has_been_throttled = true;
        (self.stopped).wait_while_for(&mut state, |state| !state.is_stopping, time);
        drop(state);
        self.advance(summary)
    }

    fn reject(&mut self, entry: &Entry, reason: &str) -> anyhow::Result<()> {
        let rejections = &mut self.state.lock().rejections;
        if rejections.len() < LISTED_REJECTIONS_MAX {
            rejections.push(json!({
                "number": entry.number,
                "position": entry.position.to_string(),
                "reason": reason.split_at(reason.floor_char_boundary(REASON_BYTES_MAX)).0,
            }));
        }
        Ok(())
    }
}
