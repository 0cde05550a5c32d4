//! A folder of a bucket, as a bucket of its own.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use lumbung::archive::{Bucket, Object};

#[derive(Debug)]
pub(crate) struct Nested {
    outer: Arc<dyn Bucket>,
    /// Ends in a slash.
    folder: String,
    url: String,
}

impl Nested {
    pub(crate) fn new(outer: Arc<dyn Bucket>, folder: &str) -> Self {
        Self {
            url: format!("{}/{folder}", outer.url()),
            folder: format!("{folder}/"),
            outer,
        }
    }

    fn outer_name(&self, name: &str) -> String {
        format!("{}{name}", self.folder)
    }
}

impl Bucket for Nested {
    fn url(&self) -> &str {
        &self.url
    }

    fn create(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.outer.create(&self.outer_name(name), bytes)
    }

    fn get(&self, name: &str) -> io::Result<Bytes> {
        self.outer.get(&self.outer_name(name))
    }

    fn list(
        &self,
        folder: &str,
        after: Option<&str>,
        before: Option<&str>,
    ) -> io::Result<Vec<Object>> {
        let [after, before] = [after, before].map(|bound| bound.map(|name| self.outer_name(name)));
        let listed = (self.outer).list(
            &self.outer_name(folder),
            after.as_deref(),
            before.as_deref(),
        )?;
        let inner = |object: Object| {
            let name = object.name.strip_prefix(&self.folder)?.into();
            Some(Object { name, ..object })
        };
        Ok(listed.into_iter().filter_map(inner).collect())
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        (self.outer).delete(&Vec::from_iter(
            names.iter().map(|name| self.outer_name(name)),
        ))
    }
}
