//! An authorised request with its body, and the owners that its path names.

use std::sync::Arc;

use lumbung::{Container, Database, PartitionKey};

use crate::account::Account;
use crate::auth::Confinement;
use crate::refusal::{Refusal, Result, sub_status};
use crate::reply::Reply;
use crate::request::{Body, Headers, Kind, Request};

pub(crate) struct Call {
    pub(crate) account: Arc<Account>,
    pub(crate) request: Request,
    /// For a request with a resource token.
    pub(crate) confinement: Option<Confinement>,
    pub(crate) body: Body,
}

impl Call {
    pub(super) fn headers(&self) -> &Headers {
        &self.request.headers
    }

    /// The database on the path.
    pub(super) fn database(&self) -> Result<Database> {
        let (resource, store) = (&self.request.resource, &self.account.store);
        let id = resource.database();
        let found = if resource.is_by_rid {
            (store
                .databases()
                .into_iter()
                .find(|database| database.system_properties().rid == id))
            .ok_or_else(|| Refusal::not_found(format!("there is no database with the _rid {id:?}")))
        } else {
            store.database(id).map_err(Refusal::from)
        };
        found.map_err(|refusal| self.blame(Kind::Database, refusal))
    }

    /// The container on the path, provided that it is the one that the client believes it to be.
    pub(super) fn container(&self) -> Result<Container> {
        let (resource, database) = (&self.request.resource, self.database()?);
        let id = resource.container();
        let found = if resource.is_by_rid {
            (database
                .containers()
                .into_iter()
                .find(|container| container.system_properties().rid == id))
            .ok_or_else(|| {
                Refusal::not_found(format!("there is no container with the _rid {id:?}"))
            })
        } else {
            database.container(id).map_err(Refusal::from)
        };
        let container = found.map_err(|refusal| self.blame(Kind::Container, refusal))?;
        self.check(|confinement| confinement.check_container(&container))?;
        match self.headers().text("x-ms-cosmos-intended-collection-rid")? {
            Some(intended)
                if resource.kind != Kind::Container
                    && intended != container.system_properties().rid =>
            {
                let message = format!(
                    "container {id:?} has been dropped and made again; read its definition anew"
                );
                Err(Refusal::invalid(message).sub_status(sub_status::CONTAINER_RECREATED))
            }
            _ => Ok(container),
        }
    }

    /// Makes one of the checks that a resource token needs, if the request has one.
    pub(super) fn check(&self, check: impl FnOnce(&Confinement) -> Result<()>) -> Result<()> {
        self.confinement.as_ref().map_or(Ok(()), check)
    }

    pub(super) fn blame(&self, missing: Kind, refusal: Refusal) -> Refusal {
        if self.request.resource.kind == missing {
            refusal
        } else {
            refusal.of_owner()
        }
    }

    pub(super) async fn run_as_query(
        self,
        work: impl FnOnce(&Self) -> Result<Reply> + Send + 'static,
    ) -> Result<Reply> {
        self.account.clone().queries.run(move || work(&self)).await
    }

    pub(super) async fn run_as_lookup(self, work: fn(&Self) -> Result<Reply>) -> Result<Reply> {
        self.account.clone().lookups.run(move || work(&self)).await
    }

    /// `work` takes the lock of `key`.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        container: &Container,
        key: Option<&PartitionKey>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let queue = self.account.write_turns.queue(container, key);
        self.account.writes.run_in_turn(queue, work).await
    }

    pub(super) async fn run_as_catalog_change(
        self,
        work: fn(&Self) -> Result<Reply>,
    ) -> Result<Reply> {
        self.account.clone().catalog.run(move || work(&self)).await
    }
}
