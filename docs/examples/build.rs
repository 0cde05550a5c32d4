//! Turns each `rust` block of the README and the manual into a doctest that runs in an empty folder.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const BEFORE: &str = "let dir = tempfile::tempdir()?; std::env::set_current_dir(dir.path())?;";
const AFTER: &str = "Ok::<(), Box<dyn std::error::Error>>(())";

fn main() -> Result<(), Box<dyn Error>> {
    let mut pages = vec![PathBuf::from("../../README.md")];
    for entry in fs::read_dir("..")? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension().is_some_and(|kind| kind == "md"));

    let mut modules = String::new();
    for page in pages {
        let name = page
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .replace('-', "_");
        let text = fs::read_to_string(&page)?;
        for (block, number) in text.split("```rust\n").skip(1).zip(1..) {
            let (code, _) = block.split_once("```").ok_or("a block has no end")?;
            let test = format!("```\n{BEFORE}\n{code}{AFTER}\n```");
            writeln!(modules, "#[doc = {test:?}] mod {name}_{number} {{}}")?;
        }
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("pages.rs"), modules)?;
    println!("cargo::rerun-if-changed=..\ncargo::rerun-if-changed=../../README.md");
    Ok(())
}
