//! Shared access signatures, of a table or of the account.

use std::time::SystemTime;

use super::account::{Account, DEFAULT_ACCOUNT_NAME, is_valid_name};
use super::grant::{Delegation, Grant, Scope};
use crate::error::{Code, Result, TableError};
use crate::filter::{Filter, Operator};
use crate::model::{DateTime, PARTITION_KEY, ROW_KEY, Value};
use crate::request::{Options, Request};

/// Older ones sign another text.
const VERSION_MIN: &str = "2015-04-05";
/// From this one on, an account's signature covers an encryption scope.
const VERSION_WITH_SCOPE: &str = "2020-12-06";

/// Its fields. As in the signed text, a missing one is empty.
struct Fields<'a>(&'a Options);

pub(super) fn verify(account: &Account, request: &Request, signature: &str) -> Result<Grant> {
    let fields = Fields(&request.options);
    if fields.get("sv") < VERSION_MIN {
        return Err(refuse(&format!("needs a version from {VERSION_MIN} on")));
    }
    let signed = possible_names(account, request)
        .into_iter()
        .find_map(|name| {
            let signer = account.signer_of(&fields.signed_text(&name)?, signature)?;
            Some((name, signer))
        });
    let (name, signer) = signed.ok_or_else(|| {
        refuse(&format!(
            "is wrong; check the account key. If the name of the account is not {DEFAULT_ACCOUNT_NAME}, begin the path with it"
        ))
    })?;
    fields.check_terms(account.has_tls(), DateTime::of(SystemTime::now()))?;
    let delegation = Delegation {
        permissions: fields.get("sp").into(),
        scope: fields.scope()?,
    };
    Ok(Grant::new(name, signer, Some(delegation)))
}

/// The name is signed but not sent, since the service has it in its host's name or in the path.
/// Here all names mean one account, so any is as good as another.
fn possible_names(account: &Account, request: &Request) -> Vec<String> {
    let mut names = Vec::from_iter(request.account_in_path.clone());
    if names.is_empty() {
        let host = request
            .authority()
            .split(['.', ':'])
            .next()
            .unwrap_or_default();
        names.extend([DEFAULT_ACCOUNT_NAME.into(), host.into()]);
        names.extend(account.used_names());
    }
    names.retain(|name| is_valid_name(name));
    names
}

impl Fields<'_> {
    fn get(&self, name: &str) -> &str {
        self.0.get(name).unwrap_or_default()
    }

    fn table(&self) -> Option<String> {
        self.0.get("tn").map(str::to_lowercase)
    }

    /// `None` if a field has a line break, which could pass one field off as another.
    fn signed_text(&self, account_name: &str) -> Option<String> {
        let resource = (self.table()).map(|table| format!("/table/{account_name}/{table}"));
        let each = |names: &'static [&str]| names.iter().map(|name| self.get(name));
        let mut lines = Vec::new();
        if let Some(resource) = &resource {
            lines.extend(each(&["sp", "st", "se"]));
            lines.push(resource);
            lines.extend(each(&[
                "si", "sip", "spr", "sv", "spk", "srk", "epk", "erk",
            ]));
        } else {
            lines.push(account_name);
            lines.extend(each(&["sp", "ss", "srt", "st", "se", "sip", "spr", "sv"]));
            lines.extend(each(&["ses"]).filter(|_| self.get("sv") >= VERSION_WITH_SCOPE));
            lines.push("");
        }
        (!lines.iter().any(|line| line.contains('\n'))).then(|| lines.join("\n"))
    }

    /// A term that cannot be enforced is refused.
    fn check_terms(&self, has_tls: bool, now: DateTime) -> Result<()> {
        if !self.get("si").is_empty() {
            return Err(refuse(
                "names a stored access policy, which Lumbung does not support",
            ));
        }
        if !self.get("sip").is_empty() {
            let message = "signatures for certain IP addresses are not supported by Lumbung";
            return Err(Code::AuthorizationSourceIPMismatch.because(message));
        }
        let protocols = self.get("spr");
        if !has_tls && !protocols.is_empty() && !protocols.split(',').any(|one| one == "http") {
            let message = "the shared access signature is only for HTTPS";
            return Err(Code::AuthorizationProtocolMismatch.because(message));
        }
        let time = |name| {
            DateTime::parse(self.get(name))
                .ok_or_else(|| refuse(&format!("needs a time in ISO 8601 for {name}")))
        };
        let has_begun = self.get("st").is_empty() || time("st")? <= now;
        if !has_begun || time("se")? <= now {
            return Err(refuse(&format!("is not valid now, at {now}")));
        }
        Ok(())
    }

    fn scope(&self) -> Result<Scope> {
        let Some(lowercase_name) = self.table() else {
            if !self.get("ss").contains('t') {
                let message = "the shared access signature is for other services than tables";
                return Err(Code::AuthorizationServiceMismatch.because(message));
            }
            let resource_types = self.get("srt").into();
            return Ok(Scope::Account { resource_types });
        };
        let start = self.key_bound(["spk", "srk"], Operator::Ge, Operator::Gt)?;
        let end = self.key_bound(["epk", "erk"], Operator::Le, Operator::Lt)?;
        Ok(Scope::Table {
            lowercase_name,
            keys: start.and(end),
        })
    }

    /// The keys on one side of a partition key and, within that partition, of a row key.
    fn key_bound(&self, names: [&str; 2], from: Operator, beyond: Operator) -> Result<Filter> {
        let test =
            |key, operator, text: &str| Filter::test(key, operator, Value::String(text.into()));
        match names.map(|name| self.get(name)) {
            ["", ""] => Ok(Filter::constant(true)),
            ["", _] => Err(refuse("bounds a row key without its partition key")),
            [partition, ""] => Ok(test(PARTITION_KEY, from, partition)),
            [partition, row] => {
                let is_inside = test(PARTITION_KEY, beyond, partition).or(test(ROW_KEY, from, row));
                Ok(test(PARTITION_KEY, from, partition).and(is_inside))
            }
        }
    }
}

fn refuse(what: &str) -> TableError {
    Code::AuthenticationFailed.because(format_args!("the shared access signature {what}"))
}
