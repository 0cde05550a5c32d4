//! Lists the files of `page/`, so that the crate embeds each of them.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=page");
    let mut rows = String::new();
    list(
        &Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("page"),
        "",
        &mut rows,
    )?;
    let table = Path::new(&env::var("OUT_DIR")?).join("files.rs");
    Ok(fs::write(table, format!("&[{rows}]"))?)
}

/// Adds the name, the media type and the bytes of each file that a browser can use.
fn list(folder: &Path, prefix: &str, rows: &mut String) -> Result<(), Box<dyn Error>> {
    let mut entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, name) = (
            entry.path(),
            format!("{prefix}{}", entry.file_name().display()),
        );
        if path.is_dir() {
            list(&path, &format!("{name}/"), rows)?;
            continue;
        }
        let media_type = match name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => continue,
        };
        writeln!(
            rows,
            "({name:?}, {media_type:?}, include_bytes!({path:?})),"
        )?;
    }
    Ok(())
}
