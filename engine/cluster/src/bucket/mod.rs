//! S3, Azure Blob Storage and folders as buckets.

mod blocking;
mod nested;
mod service;
mod variables;

use std::sync::Arc;

use lumbung::archive::Bucket;

use blocking::BlockingBucket;
pub(crate) use nested::Nested;
use service::Service;
use variables::Variables;

/// The bucket at `url`, with credentials from the process's environment. Nothing is sent yet.
///
/// | URL | Credentials |
/// |---|---|
/// | `s3://BUCKET/PREFIX` | `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, or a role's variables |
/// | `az://CONTAINER/PREFIX` | `AZURE_STORAGE_ACCOUNT`, and `AZURE_STORAGE_KEY` or an identity's variables |
/// | `file:///FOLDER` | none |
///
/// Without credentials it fails. A cloud's metadata service is asked only if a variable says so.
pub fn bucket(url: &str) -> lumbung::Result<Arc<dyn Bucket>> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    bucket_with(url, std::env::vars_os().filter_map(as_text))
}

/// Like [`bucket`], with `variables` in the place of the environment.
///
/// ```
/// let variables = [("AWS_ACCESS_KEY_ID", "granary"), ("AWS_REGION", "eu-west-1")];
/// let refusal = lumbung_cluster::bucket_with("s3://backups/granary", variables).unwrap_err();
/// assert!(refusal.to_string().contains("AWS_SECRET_ACCESS_KEY"));
/// ```
pub fn bucket_with(
    url: &str,
    variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> lumbung::Result<Arc<dyn Bucket>> {
    let variables = Variables::new(variables);
    let service = Service::at(url, &variables)?;
    Ok(Arc::new(BlockingBucket::new(service, variables)?))
}
