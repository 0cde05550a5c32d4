//! An authorised request, with its body and the store that it runs on.

use std::sync::Arc;

use lumbung::{Container, Store};
use lumbung_server::{Body, Server};

use crate::auth::Grant;
use crate::error::Result;
use crate::odata::Writer;
use crate::request::Request;

/// A larger body is parsed on a pool's thread, so that it holds up no other connection.
const LIGHT_BODY_BYTES_MAX: usize = 16 << 10;

pub(crate) struct Call {
    /// For its limits and pools.
    pub(crate) server: Arc<Server>,
    pub(crate) store: Store,
    pub(crate) request: Request,
    pub(crate) grant: Grant,
    /// The account's address as the client sees it, with its last slash.
    pub(crate) base_url: String,
    pub(crate) body: Body,
}

impl Call {
    pub(super) fn table(&self, name: &str) -> Result<Container> {
        self.grant.open_table(&self.store, name)
    }

    /// Writes elements of `set` as `request` wants them, which may be an operation of this one.
    pub(super) fn writer<'a>(&'a self, request: &Request, set: &'a str) -> Writer<'a> {
        Writer {
            metadata: request.metadata,
            base_url: &self.base_url,
            account_name: &self.grant.account_name,
            set,
            selected: None,
        }
    }

    /// Runs `work`, which takes time in step with the size of the body.
    pub(super) async fn work_on_body<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.body.bytes().len() <= LIGHT_BODY_BYTES_MAX {
            return work(self);
        }
        let call = self.clone();
        (self.server.admission.lookups.run(move || work(&call))).await?
    }
}
