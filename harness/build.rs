//! Rebuilds the crate when a host is added, which `include_dir!` alone would miss.

fn main() {
    println!("cargo::rerun-if-changed=hosts");
}
