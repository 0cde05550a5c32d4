//! What needs no server: a folder as a bucket, and the URLs and variables that are refused.
#![cfg(test)]

use std::io::ErrorKind::{AlreadyExists, NotFound};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use lumbung::archive::{Archive, Bucket, Object};
use lumbung::{ErrorKind, Options};
use lumbung_cluster::bucket_with;

fn folder(path: &Path) -> Arc<dyn Bucket> {
    let url = url::Url::from_file_path(path).unwrap();
    bucket_with(url.as_str(), [("", ""); 0]).unwrap()
}

fn refusal(url: &str, variables: &[(&str, &str)]) -> String {
    let error = bucket_with(url, variables.iter().copied()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    error.to_string()
}

#[tokio::test]
async fn a_folder_does_what_a_bucket_must_also_inside_a_runtime() {
    let dir = tempfile::tempdir().unwrap();
    let bucket = folder(&dir.path().join("not yet made"));
    assert_eq!(bucket.list("log", None, None).unwrap(), []);
    assert_eq!(bucket.get("log/1").unwrap_err().kind(), NotFound);
    for name in ["log/1", "log/2", "log/log/3", "logs/4"] {
        bucket.create(name, name.into()).unwrap();
    }
    let second = bucket.create("log/1", "other".into());
    assert_eq!(second.unwrap_err().kind(), AlreadyExists);
    assert_eq!(bucket.get("log/1").unwrap(), "log/1");

    let listed = bucket.list("log", Some("log/1"), None).unwrap();
    assert!(matches!(&listed[..], [Object { name, bytes: 5, .. }] if name == "log/2"));
    bucket.delete(&["log/0".into(), "log/2".into()]).unwrap();
    assert_eq!(bucket.list("log", None, None).unwrap().len(), 1);
}

#[test]
fn a_url_of_another_form_is_refused_without_repeating_a_credential() {
    for url in ["backups", "s3:///farm", "gs://a/b", "file://a/b"] {
        assert!(refusal(url, &[]).contains("s3://BUCKET/PREFIX"), "{url}");
    }
    for url in ["s3://me:hush@a/b", "az://a/b?sig=hush", "s3://me:hush/@a"] {
        assert!(!refusal(url, &[]).contains("hush"), "{url}");
    }
}

#[test]
fn a_folder_on_a_disk_that_is_not_mounted_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let url = url::Url::from_file_path(dir.path().join("mnt/farm")).unwrap();
    assert!(refusal(url.as_str(), &[]).contains("make or mount"));
}

#[test]
fn without_whole_credentials_no_client_is_made() {
    let partial = [
        ("AWS_ROLE_ARN", "role"),
        ("AWS_ACCESS_KEY_ID", ""),
        ("AWS_SECRET_ACCESS_KEY", ""),
        ("AZURE_STORAGE_ACCOUNT", "granary"),
        ("AZURE_CLIENT_ID", "client"),
        ("AZURE_CLIENT_SECRET", "secret"),
        ("AZURE_CREDENTIAL_TYPE", "auto"),
    ];
    for (url, name) in [
        ("s3://a/b", "AWS_ACCESS_KEY_ID"),
        ("az://a/b", "AZURE_STORAGE_KEY"),
    ] {
        for variables in [&[][..], &partial] {
            let refusal = refusal(url, variables);
            assert!(refusal.contains("no credentials") && refusal.contains(name));
        }
    }
}

#[test]
fn an_endpoint_without_tls_names_the_variable_that_allows_it() {
    let variables = [
        ("AWS_ACCESS_KEY_ID", "granary"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:9000"),
        ("AZURE_STORAGE_ACCOUNT", "granary"),
        ("AZURE_STORAGE_KEY", "c2VjcmV0"),
        ("AZURE_STORAGE_ENDPOINT", "http://127.0.0.1:10000/granary"),
    ];
    for (url, name) in [
        ("s3://a/b", "AWS_ALLOW_HTTP"),
        ("az://a/b", "AZURE_ALLOW_HTTP"),
    ] {
        assert!(refusal(url, &variables).contains(name));
        // Making a client sends nothing.
        bucket_with(url, variables.into_iter().chain([(name, "true")])).unwrap();
    }
}

/// A service that ignores the condition of a put.
#[derive(Debug)]
struct Unconditional(Arc<dyn Bucket>);

impl Bucket for Unconditional {
    fn url(&self) -> &str {
        self.0.url()
    }

    fn create(&self, name: &str, bytes: Bytes) -> std::io::Result<()> {
        _ = self.0.create(name, bytes);
        Ok(())
    }

    fn get(&self, name: &str) -> std::io::Result<Bytes> {
        self.0.get(name)
    }

    fn list(
        &self,
        folder: &str,
        after: Option<&str>,
        before: Option<&str>,
    ) -> std::io::Result<Vec<Object>> {
        self.0.list(folder, after, before)
    }

    fn delete(&self, names: &[String]) -> std::io::Result<()> {
        self.0.delete(names)
    }
}

#[test]
fn a_bucket_without_conditional_puts_is_refused_and_left_empty() {
    let dir = tempfile::tempdir().unwrap();
    let (bucket, store) = (folder(&dir.path().join("bucket")), dir.path().join("store"));
    let archive = Archive::new(Arc::new(Unconditional(bucket.clone())));
    let refusal = Options::new().archive(&archive).open(&store).unwrap_err();
    assert!(refusal.to_string().contains("conditional puts"));
    assert!(!store.try_exists().unwrap());
    for folder in ["log", "probes"] {
        assert_eq!(bucket.list(folder, None, None).unwrap(), []);
    }
}
