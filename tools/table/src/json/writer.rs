//! Appends JSON to a buffer.

use serde::Serialize;

/// Appends an object, member by member.
pub(crate) struct ObjectWriter<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> ObjectWriter<'a> {
    pub(crate) fn new(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self {
            out,
            is_empty: true,
        }
    }

    /// Writes a name, and gives the buffer for its value.
    pub(crate) fn name(&mut self, name: &str) -> &mut Vec<u8> {
        self.suffixed_name(name, "")
    }

    /// The same for a name in two parts, of which `suffix` must need no escapes.
    pub(crate) fn suffixed_name(&mut self, name: &str, suffix: &str) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        write_string(self.out, name);
        self.out.pop();
        self.out.extend_from_slice(suffix.as_bytes());
        self.out.extend_from_slice(b"\":");
        self.out
    }

    pub(crate) fn member(&mut self, name: &str, text: &str) {
        write_string(self.name(name), text);
    }

    pub(crate) fn end(self) {
        self.out.push(b'}');
    }
}

pub(crate) fn write_string(out: &mut Vec<u8>, text: &str) {
    // With no early exit the test is vectorised, and few strings fail it.
    let needs_escape = |byte| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if text
        .bytes()
        .fold(false, |any, byte| any | needs_escape(byte))
    {
        return write(out, text);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

pub(crate) fn write(out: &mut Vec<u8>, scalar: &(impl Serialize + ?Sized)) {
    if serde_json::to_writer(out, scalar).is_err() {
        unreachable!("a scalar has a JSON form, and a vector takes any bytes");
    }
}
