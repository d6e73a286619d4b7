//! Lists the files in `texts`, so that a new language needs no other change.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=texts");
    let mut entries = Vec::new();
    for file in fs::read_dir("texts")? {
        let name = file?.file_name();
        if let Some(code) = name.to_str().and_then(|name| name.strip_suffix(".toml")) {
            let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/texts/{code}.toml")"#);
            entries.push(format!("({code:?}, include_str!({path}))"));
        }
    }
    entries.sort();
    let list = Path::new(&env::var("OUT_DIR")?).join("files.rs");
    Ok(fs::write(list, format!("&[{}]", entries.join(", ")))?)
}
