//! The names of the sections of indexes that a container can have several of.

use lumbung_lsm::{IndexId, SectionName};

/// Named by its kind and its fingerprint, so that adding or removing one renames no other.
pub(super) fn free_id(
    kind: char,
    fingerprint: u64,
    is_taken: impl Fn(SectionName) -> bool,
) -> IndexId {
    let (mut name, mut number) = (SectionName::default(), fingerprint as u32);
    loop {
        name.copy_from_slice(format!("{kind}{:07x}", number >> 4).as_bytes());
        if !is_taken(name) {
            return IndexId { name, fingerprint };
        }
        number = number.wrapping_add(1 << 4);
    }
}

/// The kind in a name that [`free_id`] has given.
pub(super) fn kind_of([kind, digits @ ..]: SectionName) -> Option<char> {
    digits
        .iter()
        .all(u8::is_ascii_hexdigit)
        .then_some(kind.into())
}
