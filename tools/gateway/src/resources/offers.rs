//! Offers: the throughput of a database or a container, as a resource of its own.

use hyper::StatusCode;
use lumbung::{
    Container, ContainerDefinition, Database, Offer, Store, SystemProperties, Throughput,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::Call;
use super::listing;
use crate::api_error::{ApiError, Result};
use crate::quirks::phrase;
use crate::reply::Reply;
use crate::request::body;
use crate::request::headers::Headers;

const AUTOSCALE_HEADER: &str = "x-ms-cosmos-offer-autopilot-settings";
const MANUAL_UNITS_MIN: u32 = 400;
const AUTOSCALE_UNITS_MIN: u32 = 1000;

/// What the service reports in an offer, and no client can set. The JavaScript SDK's types demand
/// the last three.
const READ_ONLY_MEMBERS: [&str; 7] = [
    "offerType",
    "offerVersion",
    "content.offerMinimumThroughputParameters",
    "content.offerLastReplaceTimestamp",
    "content.offerAutopilotSettings.tier",
    "content.offerAutopilotSettings.maximumTierThroughput",
    "content.offerAutopilotSettings.autoUpgrade",
];
/// An autoscale offer reports its maximum divided by this as `offerThroughput`.
const AUTOSCALE_RATIO: u32 = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewOffer {
    content: Content,
    id: Option<String>,
    offer_resource_id: Option<String>,
    resource: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    offer_throughput: Option<i64>,
    offer_autopilot_settings: Option<Autoscale>,
    #[serde(rename = "offerIsRUPerMinuteThroughputEnabled")]
    has_units_per_minute: Option<bool>,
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

/// An offer with its owner, as of one moment. Its `id` is the owner's `_rid`.
struct OwnedOffer {
    offer: Offer,
    owner: Owner,
    properties: SystemProperties,
}

enum Owner {
    Database(Database),
    Container(Container),
}

/// The throughput that the headers of a create ask for.
pub(super) fn requested(headers: &Headers) -> Result<Option<Throughput>> {
    let autoscale = headers.text(AUTOSCALE_HEADER)?.map(|json| {
        body::parse_definition(
            json.as_bytes(),
            &format!("the header {AUTOSCALE_HEADER}"),
            &[],
        )
    });
    let autoscale = autoscale.transpose()?;
    match (headers.number("x-ms-offer-throughput")?, autoscale) {
        (Some(_), Some(_)) => Err(ApiError::invalid(
            "give a manual or an autoscale throughput, not both",
        )),
        (offer_throughput, offer_autopilot_settings) => Content {
            offer_throughput,
            offer_autopilot_settings,
            has_units_per_minute: None,
        }
        .throughput(),
    }
}

pub(super) fn read(call: &Call) -> Result<Reply> {
    let offer = OwnedOffer::on_path(call)?;
    let units_min = match offer.offer.throughput() {
        Throughput::Manual(_) => MANUAL_UNITS_MIN,
        Throughput::Autoscale(_) | Throughput::AutoscaleWithIncrement { .. } => AUTOSCALE_UNITS_MIN,
    };
    Ok(Reply::resource(StatusCode::OK, &offer.to_json())
        .header("x-ms-cosmos-min-throughput", units_min))
}

pub(super) fn list(call: &Call) -> Result<Reply> {
    let offers = OwnedOffer::all(call.store()).map(|offer| offer.to_json());
    listing::page(call, "", "Offers", offers.collect())
}

pub(super) fn replace(call: &Call) -> Result<Reply> {
    let old = OwnedOffer::on_path(call)?;
    let new: NewOffer = body::parse_definition(call.body.bytes(), "the offer", &READ_ONLY_MEMBERS)?;
    call.headers().check_if_match(&old.etag())?;
    new.check_fixed_members(&old)?;
    let throughput = (new.content.throughput()?).ok_or_else(|| {
        ApiError::invalid("the offer needs offerThroughput or offerAutopilotSettings")
    })?;
    let change = |definition: &mut ContainerDefinition| definition.throughput = Some(throughput);
    match (&old.owner, call.headers().if_match()?) {
        (Owner::Database(database), "*") => database.set_throughput(throughput),
        (Owner::Database(database), _) => database.set_throughput_if(throughput, old.offer),
        (Owner::Container(container), "*") => container.update(change),
        (Owner::Container(container), _) => container.update_if(&old.properties.etag, change),
    }?;
    read(call)
}

impl NewOffer {
    /// Refuses a change to a member that cannot change.
    fn check_fixed_members(&self, old: &OwnedOffer) -> Result<()> {
        let SystemProperties { rid, self_link, .. } = &old.properties;
        for (member, given, own) in [
            ("id", &self.id, rid),
            ("offerResourceId", &self.offer_resource_id, rid),
            ("resource", &self.resource, self_link),
        ] {
            if (given.as_ref()).is_some_and(|given| !given.is_empty() && given != own) {
                return Err(ApiError::invalid(format!(
                    "the offer's `{member}` is {own:?}, and cannot change"
                )));
            }
        }
        let content = &self.content;
        if let (Some(autoscale), Some(given)) =
            (&content.offer_autopilot_settings, content.offer_throughput)
        {
            let old = i64::from(old.offer.throughput().units_per_second());
            let is_reported = |units| given == units || given == units / i64::from(AUTOSCALE_RATIO);
            if !is_reported(autoscale.max_throughput) && !is_reported(old) {
                return Err(ApiError::invalid(
                    "`offerThroughput` cannot be set beside `offerAutopilotSettings`; set `maxThroughput`, or leave the settings out",
                ));
            }
        }
        Ok(())
    }
}

impl Content {
    fn throughput(self) -> Result<Option<Throughput>> {
        if self.has_units_per_minute == Some(true) {
            return Err(ApiError::unsupported("request units per minute"));
        }
        let checked = |units: i64, least: u32| match u32::try_from(units.min(u32::MAX.into())) {
            Ok(units) if units >= least => Ok(units),
            _ => Err(ApiError::invalid(phrase::throughput_too_low(units, least))),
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

impl OwnedOffer {
    fn all(store: &Store) -> impl Iterator<Item = Self> {
        let with_containers = |database: Database| {
            let containers = database.containers().into_iter().map(Owner::Container);
            [Owner::Database(database)].into_iter().chain(containers)
        };
        let owners = store.databases().into_iter().flat_map(with_containers);
        owners.filter_map(|owner| {
            let (properties, offer) = match &owner {
                Owner::Database(database) => (database.system_properties(), database.offer()?),
                Owner::Container(container) => (container.system_properties(), container.offer()?),
            };
            Some(Self {
                offer,
                owner,
                properties,
            })
        })
    }

    fn on_path(call: &Call) -> Result<Self> {
        let id = call.request.resource.id();
        (Self::all(call.store()).find(|offer| offer.properties.rid == id))
            .ok_or_else(|| ApiError::not_found(format!("there is no offer {id:?}")))
    }

    /// It includes the throughput, since a database's own etag does not change with that.
    fn etag(&self) -> String {
        let units = self.offer.throughput().units_per_second();
        let mode = match self.offer.throughput() {
            Throughput::Manual(_) => String::new(),
            Throughput::Autoscale(_) => "a".into(),
            Throughput::AutoscaleWithIncrement {
                increment_percent, ..
            } => format!("a{increment_percent}"),
        };
        format!(
            "\"{}-{units}{mode}\"",
            self.properties.etag.trim_matches('"')
        )
    }

    fn to_json(&self) -> Value {
        let rid = &self.properties.rid;
        json!({
            "id": rid,
            "_rid": rid,
            "_self": format!("offers/{rid}/"),
            "_etag": self.etag(),
            "_ts": self.properties.ts_seconds,
            "resource": self.properties.self_link,
            "offerResourceId": rid,
            "offerVersion": "V2",
            "offerType": "Invalid",
            "content": content(self.offer),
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
    json!({"offerThroughput": units / AUTOSCALE_RATIO, "offerAutopilotSettings": autoscale, "offerMinimumThroughputParameters": history})
}
