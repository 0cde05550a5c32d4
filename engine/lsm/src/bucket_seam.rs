//! The bucket seam: everything that the engine asks of an object store.

use std::fmt::Debug;
use std::io;

use bytes::Bytes;

/// One store's place in an object store.
///
/// An object's name is `FOLDER/NAME`, and its bytes never change. Calls block, come from several
/// threads at once, and must time out. After any error a call may still take effect. What a call
/// has done, every later call must see.
pub trait Bucket: Debug + Send + Sync {
    /// Where it is, for messages. Neither this nor an error may hold a credential.
    fn url(&self) -> &str;

    /// Durably stores a whole object, unless one has this name: that is
    /// [`AlreadyExists`](io::ErrorKind::AlreadyExists). Of calls that race, at most one succeeds.
    fn create(&self, name: &str, bytes: Bytes) -> io::Result<()>;

    /// An object's bytes, or [`NotFound`](io::ErrorKind::NotFound).
    fn get(&self, name: &str) -> io::Result<Bytes>;

    /// The objects of a folder, in any order. Those whose names sort up to `after`, or from `before`
    /// on, may be left out, and should be: a log can have millions.
    fn list(
        &self,
        folder: &str,
        after: Option<&str>,
        before: Option<&str>,
    ) -> io::Result<Vec<Object>>;

    /// Deletes objects, in any order. One that is not there is no error.
    fn delete(&self, names: &[String]) -> io::Result<()>;
}

/// What a listing tells of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// `FOLDER/NAME`.
    pub name: String,
    /// Its length.
    pub bytes: u64,
    /// When it was stored, by the bucket's clock, since the Unix epoch.
    pub created_micros: u64,
}
