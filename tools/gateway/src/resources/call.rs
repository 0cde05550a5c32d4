//! An authorised request with its body, and the owners that its path names.

use std::sync::Arc;

use hyper::StatusCode;
use lumbung::{Container, ContainerDefinition, Database, KeyValue, PartitionKey, Store};
use lumbung_cluster::ShardId;
use lumbung_server::{Admission, Body};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use crate::account::Account;
use crate::api_error::{ApiError, Result, sub_status};
use crate::auth::permission::Confinement;
use crate::quirks::phrase;
use crate::reply::Reply;
use crate::request::Request;
use crate::request::headers::{Headers, SESSION_TOKEN};
use crate::request::resource::Kind;

pub(super) const RANGE_ID: &str = "x-ms-documentdb-partitionkeyrangeid";
pub(crate) const INTENDED_RID: &str = "x-ms-cosmos-intended-collection-rid";
const OWNER_PATH: &str = "x-ms-alt-content-path";
pub(super) const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// The headers in which a client states the container's `_rid`, and the answer if it is stale. The
/// first is the one that direct mode routed by.
#[rustfmt::skip]
const BELIEVED_RIDS: [(&str, StatusCode, u16); 2] = [
    ("x-docdb-collection-rid", StatusCode::GONE, sub_status::STALE_NAME_CACHE),
    (INTENDED_RID, StatusCode::BAD_REQUEST, sub_status::CONTAINER_RECREATED),
];

pub(crate) struct Call {
    pub(crate) account: Arc<Account>,
    pub(crate) store: Store,
    /// Which of a cluster's stores that is.
    pub(crate) shard: ShardId,
    pub(crate) request: Request,
    /// For a request with a resource token.
    pub(crate) confinement: Option<Confinement>,
    pub(crate) body: Body,
}

impl Call {
    pub(crate) fn headers(&self) -> &Headers {
        &self.request.headers
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    pub(super) fn pools(&self) -> &Admission {
        &self.account.server.admission
    }

    /// The database on the path.
    pub(super) fn database(&self) -> Result<Database> {
        let (resource, store) = (&self.request.resource, self.store());
        let id = resource.database();
        let found = if resource.is_by_rid {
            (store
                .databases()
                .into_iter()
                .find(|database| database.system_properties().rid == id))
            .ok_or_else(|| {
                ApiError::not_found(format!("there is no database with the _rid {id:?}"))
            })
        } else {
            store.database(id).map_err(ApiError::from)
        };
        found.map_err(|error| self.not_found_as(Kind::Database, error))
    }

    /// The container on the path, provided that it is the one that the client believes it to be.
    pub(crate) fn container(&self) -> Result<Container> {
        let (resource, database) = (&self.request.resource, self.database()?);
        let id = resource.container();
        let found = if resource.is_by_rid {
            (database
                .containers()
                .into_iter()
                .find(|container| container.system_properties().rid == id))
            .ok_or_else(|| {
                ApiError::not_found(format!("there is no container with the _rid {id:?}"))
            })
        } else {
            database.container(id).map_err(ApiError::from)
        };
        let container = found.map_err(|error| self.not_found_as(Kind::Container, error))?;
        self.check(|confinement| confinement.check_container(&container))?;
        for (header, status, sub_status) in BELIEVED_RIDS {
            if resource.kind != Kind::Container
                && let Some(believed) = self.headers().text(header)?
                && believed != container.system_properties().rid
            {
                let message = format!(
                    "container {id:?} has been dropped and made again; read its definition anew"
                );
                return Err(ApiError::new(status, message).sub_status(sub_status));
            }
        }
        Ok(container.strict_scripts(true))
    }

    /// The partition key, which only a request to a container without one may leave out.
    pub(crate) fn required_key(&self, container: &Container) -> Result<PartitionKey> {
        match self.headers().partition_key()? {
            Some(key) => Ok(key),
            None if is_keyless(container) => Ok(KeyValue::Missing.into()),
            None => Err(ApiError::invalid(format!(
                "{} Send it in x-ms-documentdb-partitionkey",
                phrase::KEY_MISSING
            ))),
        }
    }

    pub(super) fn check_may_cross_partitions(&self, container: &Container) -> Result<()> {
        if self
            .headers()
            .flag("x-ms-documentdb-query-enablecrosspartition")
            || is_keyless(container)
        {
            return Ok(());
        }
        Err(ApiError::invalid(format!(
            "{} Give a partition key, or set x-ms-documentdb-query-enablecrosspartition",
            phrase::CROSS_PARTITION_DISABLED
        )))
    }

    /// Makes one of the checks that a resource token needs, if the request has one.
    pub(super) fn check(&self, check: impl FnOnce(&Confinement) -> Result<()>) -> Result<()> {
        self.confinement.as_ref().map_or(Ok(()), check)
    }

    /// Makes a 404 a 404/1003 if the `missing` resource is an owner of the one that was asked for.
    pub(super) fn not_found_as(&self, missing: Kind, error: ApiError) -> ApiError {
        if self.request.resource.kind == missing {
            error
        } else {
            error.of_owner()
        }
    }

    /// Adds the session token, and the headers by which SDKs file it. Only a cluster needs to
    /// check the tokens that they send back.
    pub(super) fn add_session(&self, reply: Reply, container: &Container, range_id: u32) -> Reply {
        self.add_session_at(container.lsn(), reply, container, range_id)
    }

    pub(super) fn add_session_at(
        &self,
        lsn: u64,
        reply: Reply,
        container: &Container,
        range_id: u32,
    ) -> Reply {
        reply
            .header(SESSION_TOKEN, format_args!("{range_id}:-1#{lsn}"))
            .header("lsn", lsn)
            .header(RANGE_ID, range_id)
            .header("x-ms-content-path", container.system_properties().rid)
            .header(OWNER_PATH, path_of(container))
    }

    /// Adds the names of the owner, from which SDKs make the link of a container, user or script.
    pub(super) fn add_owner(&self, reply: Reply) -> Reply {
        let path = match self.request.resource.kind {
            Kind::Container | Kind::User => {
                (self.database()).map(|database| format!("dbs/{}", escaped(database.name())))
            }
            Kind::StoredProcedure | Kind::Trigger | Kind::Udf => {
                self.container().map(|container| path_of(&container))
            }
            _ => return reply,
        };
        // The owner may have been dropped since it gave the answer.
        reply.header_if(OWNER_PATH, path.ok())
    }
}

fn path_of(container: &Container) -> String {
    let database = container.database();
    format!(
        "dbs/{}/colls/{}",
        escaped(database.name()),
        escaped(container.name())
    )
}

fn escaped(name: &str) -> PercentEncode<'_> {
    utf8_percent_encode(name, ESCAPED_IN_PATHS)
}

fn is_keyless(container: &Container) -> bool {
    container.definition().partition_key == [ContainerDefinition::SYSTEM_KEY_PATH]
}
