//! Cuts an object into its members. The text must have been validated, by the store or by serde,
//! so only quotes and brackets matter here.
//! Parsing it again would be most of a query's time.

use std::borrow::Cow;

/// A name, and the JSON of its value. A name with half of a surrogate pair is `None`.
pub(crate) type Member<'a> = (Option<Cow<'a, str>>, &'a str);

/// `None` if the value is no object.
pub(crate) fn members(json: &str) -> Option<impl Iterator<Item = Member<'_>>> {
    let mut rest = json.trim_ascii_start().strip_prefix('{')?;
    Some(std::iter::from_fn(move || {
        let (name, behind) = split_value(rest.trim_ascii_start());
        let behind = behind.trim_ascii_start().strip_prefix(':')?;
        let (value, behind) = split_value(behind.trim_ascii_start());
        rest = behind
            .trim_ascii_start()
            .strip_prefix(',')
            .unwrap_or_default();
        Some((string(name), value))
    }))
}

/// The value that `json` begins with, and what follows it.
pub(crate) fn split_value(json: &str) -> (&str, &str) {
    let (bytes, mut end, mut depth) = (json.as_bytes(), 0, 0_usize);
    while let Some(byte) = bytes.get(end) {
        match byte {
            b'"' => end = closing_quote(bytes, end + 1),
            b'{' | b'[' => depth += 1,
            b'}' | b']' | b',' | b':' | ..=b' ' if depth == 0 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        end += 1;
    }
    json.split_at_checked(end).unwrap_or((json, ""))
}

fn closing_quote(bytes: &[u8], mut from: usize) -> usize {
    // Most strings are names, which end before a vectorised search would have begun.
    const SHORT_BYTES: usize = 16;
    loop {
        let rest = bytes.get(from..).unwrap_or_default();
        let near = (rest.iter().take(SHORT_BYTES)).position(|byte| matches!(byte, b'"' | b'\\'));
        match near.or_else(|| memchr::memchr2(b'"', b'\\', rest)) {
            Some(at) if rest.get(at) == Some(&b'"') => return from + at,
            Some(escape) => from += escape + 2,
            None => return bytes.len(),
        }
    }
}

/// The string that this value is, if it is one, and holds no half of a surrogate pair.
pub(crate) fn string(json: &str) -> Option<Cow<'_, str>> {
    let inside = json.strip_prefix('"')?.strip_suffix('"')?;
    match inside.contains('\\') {
        true => serde_json::from_str(json).map(Cow::Owned).ok(),
        false => Some(inside.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::members;

    #[test]
    fn a_member_ends_where_its_value_does_whatever_that_holds() {
        let long = format!(r#""{}\\\"}}, \\""#, "é".repeat(20));
        let values = [
            r#""""#,
            &long,
            "-1.5e3",
            "null",
            "{ }",
            r#"[{"a": "]"}, [2]]"#,
        ];
        for blank in ["", " \r\n\t"] {
            let each =
                values.map(|value| format!(r#"{blank}"\u0061:"{blank}:{blank}{value}{blank}"#));
            let object = format!("{blank}{{{}}}{blank}", each.join(","));
            let found = Vec::from_iter(members(&object).unwrap());
            assert_eq!(found, values.map(|value| (Some("a:".into()), value)));
            assert_eq!(members(&format!("{{{blank}}}")).unwrap().count(), 0);
        }
        assert!(members("[]").is_none());
    }
}
