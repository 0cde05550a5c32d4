//! A session token: for each range that a client has used, the last LSN that it has seen there.

pub(crate) struct Part {
    /// Direct mode leaves it out.
    pub(crate) range_id: Option<u32>,
    pub(crate) lsn: u64,
}

/// Commas part the ranges. Each is `ID:VERSION#LSN`, perhaps with more after another `#`, or
/// `ID:LSN`. One of another form asks for nothing.
pub(crate) fn parts(token: &[u8]) -> impl Iterator<Item = Part> {
    (str::from_utf8(token)
        .into_iter()
        .flat_map(|token| token.split(',')))
    .filter_map(|part| {
        let (range_id, progress) = part.trim().split_once(':').unwrap_or(("", part));
        let lsn = progress
            .split('#')
            .nth(1)
            .unwrap_or(progress)
            .parse()
            .ok()?;
        let range_id = range_id.parse().ok();
        Some(Part { range_id, lsn })
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_form_of_a_part_gives_its_lsn() {
        let parts = super::parts(b"0:-1#42, 3:1#7#2=5,4:9,-1#8,5:-1#-1,rice");
        assert_eq!(
            Vec::from_iter(parts.map(|part| (part.range_id, part.lsn))),
            [(Some(0), 42), (Some(3), 7), (Some(4), 9), (None, 8)]
        );
    }
}
