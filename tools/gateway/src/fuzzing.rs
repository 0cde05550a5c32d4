//! The binary decoders, for the fuzz targets. Each gives `None` for bytes that it refuses.

use hyper::Response;

use crate::request::binary_json;
use crate::request::body::BODY_BYTES_MAX;
use crate::resources::batch::hybrid_row;
use crate::transport::rntbd::frame::Head;
use crate::transport::rntbd::response::ReturnAddress;

/// The JSON text of a body in binary JSON.
pub fn binary_json(body: &[u8]) -> Option<Vec<u8>> {
    binary_json::to_text(body, BODY_BYTES_MAX).ok()
}

/// The number of operations in a HybridRow batch.
pub fn hybrid_row(body: &[u8]) -> Option<usize> {
    Some(hybrid_row::decode(body).ok()?.len())
}

/// The path that an RNTBD head addresses, as it is logged, and the head of a response to it.
pub fn rntbd(head: &[u8]) -> Option<(String, Vec<u8>)> {
    let head = Head::decode(head).ok()?;
    let response = ReturnAddress::of(&head)?.frame(Response::default());
    let request = head.to_request().ok()?;
    _ = request.resource.signed_names().count();
    _ = (
        request.headers.partition_key(),
        request.headers.page_entries_max(),
    );
    Some((format!("{:?}", request.resource), response.head))
}
