//! Offers: the throughput of a database or a container, as a resource of its own.

use axum::http::StatusCode;
use lumbung::{Container, Database, Offer, Store, SystemProperties, Throughput};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Call, listing};
use crate::refusal::{Refusal, Result};
use crate::reply::Reply;
use crate::request::Headers;

const AUTOSCALE_HEADER: &str = "x-ms-cosmos-offer-autopilot-settings";
const MANUAL_UNITS_MIN: u32 = 400;
const AUTOSCALE_UNITS_MIN: u32 = 1000;

#[derive(Deserialize)]
struct NewOffer {
    content: Content,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    offer_throughput: Option<i64>,
    offer_autopilot_settings: Option<Autoscale>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Autoscale {
    max_throughput: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    auto_upgrade_policy: Option<UpgradePolicy>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct UpgradePolicy {
    throughput_policy: Increment,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Increment {
    increment_percent: u32,
}

/// What has an offer. The offer's `id` is its owner's `_rid`.
enum Owner {
    Database(Database),
    Container(Container),
}

/// The throughput that the headers of a create ask for.
pub(super) fn requested(headers: &Headers) -> Result<Option<Throughput>> {
    let autoscale = (headers
        .text(AUTOSCALE_HEADER)?
        .map(serde_json::from_str)
        .transpose())
    .map_err(|cause| {
        Refusal::invalid(format!(
            "the header {AUTOSCALE_HEADER} is malformed: {cause}"
        ))
    })?;
    match (headers.number("x-ms-offer-throughput")?, autoscale) {
        (Some(_), Some(_)) => Err(Refusal::invalid(
            "give a manual or an autoscale throughput, not both",
        )),
        (offer_throughput, offer_autopilot_settings) => Content {
            offer_throughput,
            offer_autopilot_settings,
        }
        .throughput(),
    }
}

pub(super) fn read(call: &Call) -> Result<Reply> {
    Ok(Reply::resource(
        StatusCode::OK,
        &Owner::find(call)?.to_json(),
    ))
}

pub(super) fn list(call: &Call) -> Result<Reply> {
    listing::page(
        call,
        "",
        "Offers",
        Owner::all(&call.account.store)
            .map(|owner| owner.to_json())
            .collect(),
    )
}

pub(super) fn replace(call: &Call) -> Result<Reply> {
    let (owner, NewOffer { content }) = (Owner::find(call)?, call.body.parse("an offer")?);
    call.headers().check_if_match(&owner.etag())?;
    let throughput = (content.throughput()?).ok_or_else(|| {
        Refusal::invalid("the offer needs offerThroughput or offerAutopilotSettings")
    })?;
    match &owner {
        Owner::Database(database) => database.set_throughput(throughput),
        Owner::Container(container) => {
            container.update(|definition| definition.throughput = Some(throughput))
        }
    }?;
    Ok(Reply::resource(StatusCode::OK, &owner.to_json()))
}

impl Content {
    fn throughput(self) -> Result<Option<Throughput>> {
        let checked = |units: i64, least: u32| match u32::try_from(units.min(u32::MAX.into())) {
            Ok(units) if units >= least => Ok(units),
            _ => Err(Refusal::invalid(format!(
                "Requested throughput {units} is less than required minimum throughput {least}"
            ))),
        };
        Ok(
            match (self.offer_autopilot_settings, self.offer_throughput) {
                (Some(autoscale), _) => {
                    let units = checked(autoscale.max_throughput, AUTOSCALE_UNITS_MIN)?;
                    Some(match autoscale.auto_upgrade_policy {
                        Some(policy) => Throughput::AutoscaleWithIncrement {
                            units,
                            increment_percent: policy.throughput_policy.increment_percent,
                        },
                        None => Throughput::Autoscale(units),
                    })
                }
                (None, Some(units)) => Some(Throughput::Manual(checked(units, MANUAL_UNITS_MIN)?)),
                (None, None) => None,
            },
        )
    }
}

impl Owner {
    fn all(store: &Store) -> impl Iterator<Item = Self> {
        let with_containers = |database: Database| {
            let containers = database.containers().into_iter().map(Self::Container);
            [Self::Database(database)].into_iter().chain(containers)
        };
        store
            .databases()
            .into_iter()
            .flat_map(with_containers)
            .filter(|owner| owner.offer().is_some())
    }

    fn find(call: &Call) -> Result<Self> {
        let id = call.request.resource.id();
        (Self::all(&call.account.store).find(|owner| owner.system_properties().rid == id))
            .ok_or_else(|| Refusal::not_found(format!("there is no offer {id:?}")))
    }

    fn offer(&self) -> Option<Offer> {
        match self {
            Self::Database(database) => database.offer(),
            Self::Container(container) => container.offer(),
        }
    }

    fn system_properties(&self) -> SystemProperties {
        match self {
            Self::Database(database) => database.system_properties(),
            Self::Container(container) => container.system_properties(),
        }
    }

    /// A database's own etag stays when its throughput changes.
    fn etag(&self) -> String {
        let units = self
            .offer()
            .map_or(0, |offer| offer.throughput().units_per_second());
        format!(
            "\"{}-{units}\"",
            self.system_properties().etag.trim_matches('"')
        )
    }

    fn to_json(&self) -> Value {
        let SystemProperties {
            rid,
            self_link,
            ts_seconds,
            ..
        } = self.system_properties();
        json!({
            "id": rid,
            "_rid": rid,
            "_self": format!("offers/{rid}/"),
            "_etag": self.etag(),
            "_ts": ts_seconds,
            "resource": self_link,
            "offerResourceId": rid,
            "offerVersion": "V2",
            "offerType": "Invalid",
            "content": self.offer().map(content),
        })
    }
}

fn content(offer: Offer) -> Value {
    let units = offer.throughput().units_per_second();
    let history = json!({"maxThroughputEverProvisioned": offer.highest_units_per_second()});
    let increment_percent = match offer.throughput() {
        Throughput::Manual(_) => {
            return json!({"offerThroughput": units, "offerMinimumThroughputParameters": history});
        }
        Throughput::Autoscale(_) => None,
        Throughput::AutoscaleWithIncrement {
            increment_percent, ..
        } => Some(increment_percent),
    };
    let autoscale = Autoscale {
        max_throughput: units.into(),
        auto_upgrade_policy: increment_percent.map(|increment_percent| UpgradePolicy {
            throughput_policy: Increment { increment_percent },
        }),
    };
    json!({"offerThroughput": units / 10, "offerAutopilotSettings": autoscale, "offerMinimumThroughputParameters": history})
}
