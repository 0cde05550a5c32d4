//! The data explorer: a web page for a store that `lumbung-gateway` serves.
//!
//! This crate only holds the page's files, and the headers that confine them. It knows no store:
//! the page is a client of the gateway, and signs its requests like any other.
//! `docs/explorer.md` is the manual.
//!
//! ```
//! let page = lumbung_explorer::respond("/_explorer/index.html").unwrap();
//! assert_eq!(page.headers()["content-type"], "text/html; charset=utf-8");
//! assert!(lumbung_explorer::respond("/dbs").is_none());
//! ```

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue, LOCATION};
use hyper::{Response, StatusCode};

/// Where the page is, as in Microsoft's emulator.
pub const PAGE_PATH: &str = "/_explorer/index.html";
const FOLDER: &str = "/_explorer";

/// Each file's name, media type and bytes.
const FILES: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The page runs only its own files, calls only its own server, cannot turn text into markup, and
/// can be neither framed nor included by another site.
const GUARDS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // Another version of the server may take this one's address.
    ("cache-control", "no-cache"),
];

/// The answer to a `GET` of `path`, unless that lies outside the explorer's folder. It needs no
/// key, since the files hold nothing of a store.
pub fn respond(path: &str) -> Option<Response<Bytes>> {
    let (status, header, body): (_, _, &[u8]) = match path.strip_prefix(FOLDER)? {
        "" | "/" => (StatusCode::FOUND, (LOCATION, PAGE_PATH), b""),
        rest => {
            let wanted = rest.strip_prefix('/')?;
            match FILES.iter().find(|(name, ..)| *name == wanted) {
                Some(&(_, media_type, bytes)) => {
                    (StatusCode::OK, (CONTENT_TYPE, media_type), bytes)
                }
                None => (
                    StatusCode::NOT_FOUND,
                    (CONTENT_TYPE, "text/plain; charset=utf-8"),
                    b"the explorer has no such file\n",
                ),
            }
        }
    };
    let mut response = Response::new(Bytes::from_static(body));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header.0, HeaderValue::from_static(header.1));
    for (name, value) in GUARDS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    Some(response)
}
