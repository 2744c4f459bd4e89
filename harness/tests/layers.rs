//! Each folder of the binary uses only those below it.

use std::path::Path;

use walkdir::WalkDir;

const TOP_DOWN: [&str; 12] = [
    "commands",
    "serve",
    "helper_check",
    "explore",
    "run",
    "trial",
    "judge",
    "hosts",
    "sandbox",
    "capture",
    "platform",
    "limits",
];

#[test]
fn no_import_points_upwards() {
    let (source, mut imports) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), 0);
    for (depth, folder) in TOP_DOWN.iter().enumerate() {
        for file in WalkDir::new(source.join(folder)).into_iter().flatten() {
            let text = std::fs::read_to_string(file.path()).unwrap_or_default();
            for path in text.split("crate::").skip(1) {
                imports += 1;
                let is_below = TOP_DOWN[depth..].iter().any(|lower| path.starts_with(lower));
                assert!(is_below, "{} uses crate::{path:.20}", file.path().display());
            }
        }
    }
    assert!(imports > 20);
}
