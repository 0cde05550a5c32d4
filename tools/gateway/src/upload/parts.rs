//! A file's parts on their way from requests to the thread that reads them.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::time::Duration;

use crate::api_error::{ApiError, Result};

const WAITING_MAX: usize = 4;
/// After this the client counts as gone. A browser lets a hidden tab act only once a minute.
const SILENCE_MAX: Duration = Duration::from_secs(150);

pub(super) struct PartWriter {
    /// `None` once no more parts are wanted.
    sender: Option<SyncSender<Vec<u8>>>,
    pub(super) taken_bytes: u64,
    file_bytes: u64,
}

/// Ends only at the file's stated length, so that a cut file never passes for a whole one.
pub(super) struct PartReader {
    receiver: Receiver<Vec<u8>>,
    part: Cursor<Vec<u8>>,
    due_bytes: u64,
}

pub(super) fn pipe(file_bytes: u64) -> (PartWriter, PartReader) {
    let (sender, receiver) = sync_channel(WAITING_MAX);
    let writer = PartWriter {
        sender: Some(sender),
        taken_bytes: 0,
        file_bytes,
    };
    let reader = PartReader {
        receiver,
        part: Cursor::default(),
        due_bytes: file_bytes,
    };
    (writer, reader)
}

impl PartWriter {
    /// Takes the part if it is the next and there is room. So sending one twice does no harm.
    pub(super) fn offer(&mut self, offset: u64, part: &[u8]) -> Result<()> {
        if offset > self.taken_bytes || offset + part.len() as u64 > self.file_bytes {
            return Err(ApiError::invalid(format!(
                "the next part must begin at byte {}, and end by byte {}",
                self.taken_bytes, self.file_bytes
            )));
        }
        let sender = self.sender.as_ref().filter(|_| offset == self.taken_bytes);
        match sender.map(|sender| sender.try_send(part.to_vec())) {
            Some(Ok(())) => self.taken_bytes += part.len() as u64,
            Some(Err(TrySendError::Disconnected(_))) => self.close(),
            Some(Err(TrySendError::Full(_))) | None => {}
        }
        Ok(())
    }

    pub(super) fn close(&mut self) {
        self.sender = None;
    }
}

impl Read for PartReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_used_up = self.part.position() == self.part.get_ref().len() as u64;
        if is_used_up && self.due_bytes > 0 {
            let part = (self.receiver.recv_timeout(SILENCE_MAX))
                .map_err(|_| io::Error::other("the rest of the file did not arrive"))?;
            self.due_bytes -= part.len() as u64;
            self.part = Cursor::new(part);
        }
        self.part.read(buffer)
    }
}
