//! The requests. Writes are awaited, point reads run in place, and the rest goes to the blocking pool.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{delete, get, post, put};
use axum::{Json, Router};
use lumbung::{Error, ErrorKind, Operation, Scope, Store, Throughput};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::failure::Failure;
use crate::tenant::Tenant;
use crate::{blocking, cleaner};

type Result<T> = std::result::Result<T, Failure>;

pub(crate) fn router() -> Router<Store> {
    Router::new()
        .route("/{tenant}", put(add_tenant))
        .route("/{tenant}/members", post(add_member))
        .route("/{tenant}/members/{member}", delete(remove_member))
        .route("/{tenant}/members/{member}/logins", get(devices))
        .route("/{tenant}/members/{member}/logins/{device}", put(log_in))
}

#[derive(Deserialize)]
struct Budget {
    units_per_second: u32,
}

async fn add_tenant(
    State(store): State<Store>,
    Path(name): Path<String>,
    Json(budget): Json<Budget>,
) -> Result<StatusCode> {
    let throughput = Throughput::Manual(budget.units_per_second);
    let make = move || Tenant::ensure(&store.create_shared_database(&name, throughput)?);
    tokio::spawn(cleaner::run(blocking(make).await?));
    Ok(StatusCode::CREATED)
}

#[derive(Deserialize)]
struct NewMember {
    email: String,
    #[serde(default)]
    notes: String,
}

#[derive(Serialize)]
struct Member {
    id: String,
    tenant: String,
    email: String,
    notes: String,
}

async fn add_member(
    State(store): State<Store>,
    Path(tenant): Path<String>,
    Json(new): Json<NewMember>,
) -> Result<(StatusCode, Json<Member>)> {
    let members = Tenant::named(&store, &tenant)?.members;
    let member = Member {
        id: Uuid::new_v4().to_string(),
        tenant,
        // Unique keys mind case.
        email: new.email.to_lowercase(),
        notes: new.notes,
    };
    members.submit(Operation::create(&member)).await?;
    Ok((StatusCode::CREATED, Json(member)))
}

async fn remove_member(
    State(store): State<Store>,
    Path((tenant, member)): Path<(String, String)>,
) -> Result<StatusCode> {
    let members = Tenant::named(&store, &tenant)?.members;
    members
        .submit(Operation::delete(member).key(tenant))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
struct Lifetime {
    seconds: Option<u32>,
}

/// Logging in again starts the lifetime anew. A login that races with its member's removal can come
/// after the cleaner, and is then left to expire.
async fn log_in(
    State(store): State<Store>,
    Path((name, member, device)): Path<(String, String, String)>,
    Json(lifetime): Json<Lifetime>,
) -> Result<StatusCode> {
    let tenant = Tenant::named(&store, &name)?;
    if tenant.members.read(name, &member)?.is_none() {
        return Err(Error::new(ErrorKind::NotFound, "there is no such member").into());
    }
    let login = Login {
        id: "login",
        member,
        device,
        ttl: lifetime.seconds,
    };
    tenant.logins.submit(Operation::upsert(&login)).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize)]
struct Login {
    id: &'static str,
    member: String,
    device: String,
    /// Without it, the container's default applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<u32>,
}

async fn devices(
    State(store): State<Store>,
    Path((tenant, member)): Path<(String, String)>,
) -> Result<Json<Vec<String>>> {
    let logins = Tenant::named(&store, &tenant)?.logins;
    let list = move || {
        let query = logins.query("SELECT VALUE c.device FROM c ORDER BY c.device");
        query.scope(Scope::key(member)).run()?.parse_all()
    };
    Ok(Json(blocking(list).await?))
}
