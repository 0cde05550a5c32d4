//! From a URL and variables to a client of the service that they name.

use std::sync::Arc;

use lumbung::{Error, ErrorKind, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientConfigKey, ClientOptions, ObjectStore, RetryConfig};
use url::Url;

use super::variables::Variables;
use crate::key::install_crypto;

const FORMS: &str = "write s3://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER";

pub(super) struct Service {
    pub(super) client: Arc<dyn ObjectStore>,
    pub(super) prefix: Path,
    pub(super) url: String,
    pub(super) lists_in_order: bool,
}

impl Service {
    pub(super) fn at(text: &str, variables: &Variables) -> Result<Self> {
        // Until it is known to hold no credential, no message repeats the URL.
        let url = Url::parse(text)
            .map_err(|why| invalid(format!("the bucket's URL is not valid ({why}); {FORMS}")))?;
        let has_user = !url.username().is_empty() || url.password().is_some();
        if has_user || url.query().is_some() || url.fragment().is_some() {
            return Err(invalid(format!(
                "a bucket's URL takes no credentials or settings, which belong in the environment; {FORMS}"
            )));
        }
        let unusable = |why: &dyn ToString| {
            let why = variables.redact(&why.to_string());
            invalid(format!("cannot use {url}: {why}"))
        };
        let in_bucket = || Path::from_url_path(url.path());
        let (client, prefix) = match (url.scheme(), url.host_str().filter(|h| !h.is_empty())) {
            ("s3", Some(bucket)) => (s3(bucket, variables), in_bucket()),
            ("az", Some(container)) => (azure(container, variables), in_bucket()),
            ("file", None) => {
                let folder = url.to_file_path().map_err(|()| unusable(&FORMS))?;
                // Otherwise a disk that is not mounted would get a backup on the store's own.
                if folder.parent().is_some_and(|parent| !parent.is_dir()) {
                    return Err(unusable(
                        &"the folder above it does not exist; make or mount that",
                    ));
                }
                let client: Arc<dyn ObjectStore> =
                    Arc::new(LocalFileSystem::new().with_fsync(true));
                (Ok(client), Path::from_absolute_path(folder))
            }
            _ => return Err(unusable(&FORMS)),
        };
        Ok(Self {
            client: client.map_err(|why| unusable(&why))?,
            prefix: prefix.map_err(|why| unusable(&why))?,
            url: url.as_str().trim_end_matches('/').into(),
            lists_in_order: url.scheme() != "file",
        })
    }
}

type Client = std::result::Result<Arc<dyn ObjectStore>, Box<dyn std::error::Error>>;

fn s3(bucket: &str, variables: &Variables) -> Client {
    use AmazonS3ConfigKey as Key;
    let mut builder = AmazonS3Builder::new().with_client_options(client_options());
    for (key, value) in variables.settings::<Key>("aws_") {
        builder = builder.with_config(key, value);
    }
    let ways: [&[Key]; 5] = [
        &[Key::AccessKeyId, Key::SecretAccessKey],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[
            Key::ContainerCredentialsFullUri,
            Key::ContainerAuthorizationTokenFile,
        ],
        &[Key::MetadataEndpoint],
    ];
    // With none of these, the client would ask the cloud's metadata address.
    let is_set = |key| builder.get_config_value(key).is_some();
    if !ways.iter().any(|keys| keys.iter().all(is_set)) {
        return Err("there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_METADATA_ENDPOINT to use an instance's role".into());
    }
    let endpoint = builder
        .get_config_value(&Key::S3Endpoint)
        .or_else(|| builder.get_config_value(&Key::Endpoint));
    let allows_http = builder.get_config_value(&Key::Client(ClientConfigKey::AllowHttp));
    check_scheme(endpoint, allows_http, "AWS_ALLOW_HTTP")?;
    let builder = builder.with_bucket_name(bucket).with_retry(no_retries());
    Ok(Arc::new(builder.build()?))
}

fn azure(container: &str, variables: &Variables) -> Client {
    use AzureConfigKey as Key;
    let mut builder = MicrosoftAzureBuilder::new().with_client_options(client_options());
    for (key, value) in variables.settings::<Key>("azure_") {
        builder = builder.with_config(key, value);
    }
    let ways: [&[Key]; 5] = [
        &[Key::AccessKey],
        &[Key::SasKey],
        &[Key::Token],
        &[Key::ClientId, Key::AuthorityId, Key::ClientSecret],
        &[Key::ClientId, Key::AuthorityId, Key::FederatedTokenFile],
    ];
    // With none of these, the client would ask the cloud's metadata address.
    let value = |key: &Key| builder.get_config_value(key);
    let is_set = |key| value(key).is_some();
    let has_credentials = ways.iter().any(|keys| keys.iter().all(is_set))
        || value(&Key::CredentialType).is_some_and(|kind| kind != "auto");
    if !has_credentials || !is_set(&Key::AccountName) {
        return Err("there are no credentials; set AZURE_STORAGE_ACCOUNT, and AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_CREDENTIAL_TYPE=managed_identity".into());
    }
    // The emulator has an address of its own, and needs no leave.
    let endpoint = value(&Key::Endpoint).filter(|_| !is_true(value(&Key::UseEmulator)));
    let allows_http = value(&Key::Client(ClientConfigKey::AllowHttp));
    check_scheme(endpoint, allows_http, "AZURE_ALLOW_HTTP")?;
    let builder = (builder.with_container_name(container)).with_retry(no_retries());
    Ok(Arc::new(builder.build()?))
}

/// The client would fail only at its first call, and not name the variable.
fn check_scheme(
    endpoint: Option<String>,
    allows_http: Option<String>,
    variable: &str,
) -> std::result::Result<(), String> {
    let is_http =
        endpoint.is_some_and(|url| Url::parse(&url).is_ok_and(|url| url.scheme() == "http"));
    match is_http && !is_true(allows_http) {
        true => Err(format!(
            "its endpoint is http, without TLS; use https, or set {variable}=true"
        )),
        false => Ok(()),
    }
}

/// As the client reads a switch.
fn is_true(value: Option<String>) -> bool {
    value.is_some_and(|text| ["1", "true", "on", "yes", "y"].contains(&&*text.to_ascii_lowercase()))
}

fn client_options() -> ClientOptions {
    install_crypto();
    // One limit cannot suit both a slot and a table, so each call has its own.
    ClientOptions::new().with_timeout_disabled()
}

/// The client's own retries would go on for minutes, and log each.
fn no_retries() -> RetryConfig {
    RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
