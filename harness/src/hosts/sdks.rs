//! The official SDKs as hosts. Their adapters are the examples of the docs.

use std::path::Path;

use anyhow::Result;
use hostcheck_protocol::current::Profile;

use super::package::Package;
use super::product::{Driver, Product};
use super::registry::{Registry, python};
use crate::sandbox::own_binary::text_of;

const ABOUT: &str = "configured headers and OAuth";
const PROFILES: &[Profile] = &[Profile::Static, Profile::Oauth];

macro_rules! examples {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../docs/examples/", $folder, "/", $name)))),*]
    };
}

pub const TYPESCRIPT: Product = Product {
    name: "typescript-sdk",
    package: Package::Library {
        registry: Registry::Npm,
        folder: "typescript-sdk",
        names: &[("@modelcontextprotocol/client", 2), ("@modelcontextprotocol/sdk", 0)],
    },
    node: Some((20, 0)),
    about: ABOUT,
    profiles: PROFILES,
    driver: Driver::Example(|folder| {
        let files = examples!("node": "adapter.js", "host.js", "sdk.js", "package.json");
        Ok(vec!["node".into(), put_beside(folder, files)?, TYPESCRIPT.name.into()])
    }),
    capabilities: &[],
    lacks: &[],
    notes: &[],
};

const PYTHON_START: &str = "import runpy, sys
sys.path.append(sys.argv.pop())
runpy.run_module('adapter', run_name='__main__')
";

pub const PYTHON: Product = Product {
    name: "python-sdk",
    package: Package::Library {
        registry: Registry::Pypi,
        folder: "python-sdk",
        names: &[("mcp", 0)],
    },
    node: None,
    about: ABOUT,
    profiles: PROFILES,
    driver: Driver::Example(|folder| {
        let examples: &[_] = examples!("python": "adapter.py", "host.py", "login.py", "sdk.py");
        let adapter = put_beside(folder, &[&[("start.py", PYTHON_START)], examples].concat())?;
        // `-S` keeps the machine's own packages out.
        Ok(vec![python()?, "-SB".into(), adapter, PYTHON.name.into(), text_of(folder)?])
    }),
    capabilities: &[],
    lacks: &[],
    notes: &[],
};

/// Writes `files` into a folder below the SDK's, and gives the path of the first.
fn put_beside(sdk: &Path, files: &[(&str, &str)]) -> Result<String> {
    let mut hasher = std::hash::DefaultHasher::new();
    std::hash::Hash::hash(files, &mut hasher);
    // Another release of hostcheck, or another run, may be using the cache.
    let folder = sdk.join(format!("hostcheck-{:x}", std::hash::Hasher::finish(&hasher)));
    if !folder.exists() {
        let draft = tempfile::tempdir_in(sdk)?;
        files.iter().try_for_each(|(name, text)| std::fs::write(draft.path().join(name), text))?;
        std::fs::rename(draft.path(), &folder)
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    text_of(&folder.join(files[0].0))
}
