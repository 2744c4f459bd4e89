//! The SDKs that a host loads, and the scenarios which those are known to fail by themselves.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use hostcheck_reports::{Finding, Inherited};
use serde::Deserialize;

use super::HostFolder;
use super::package::numbers_of;
use super::registry::Registry;

/// In an SDK's folder.
const FAULTS_FILE: &str = "faults.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FaultsFile {
    fault: Vec<Fault>,
}

/// Scenarios that every release from `first` to `last` fails.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Fault {
    first: String,
    last: String,
    /// The first later release that passes them, if there is one.
    mended_in: Option<String>,
    scenarios: BTreeSet<String>,
}

struct KnownSdk {
    host: &'static str,
    registry: Registry,
    packages: Vec<String>,
    faults: Vec<Fault>,
}

static KNOWN: LazyLock<Vec<KnownSdk>> = LazyLock::new(|| {
    let known = |host| {
        let folder = HostFolder::BuiltIn(host);
        let FaultsFile { fault: faults } =
            toml::from_str(&folder.read(FAULTS_FILE).ok()?).expect("a test reads each");
        let package = folder.recipe(None).ok()?.package?;
        let packages = package.names().into_iter().map(String::from).collect();
        Some(KnownSdk { host, registry: package.registry(), packages, faults })
    };
    HostFolder::names().filter_map(known).collect()
});

/// A release of an SDK.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sdk {
    /// Its name as a built-in host.
    pub host: &'static str,
    package: String,
    version: String,
}

/// The SDKs whose code is among the files that a host has read.
pub fn sdks_among<'a>(read: impl Iterator<Item = &'a Path> + Clone) -> BTreeSet<Sdk> {
    let mut sdks = BTreeSet::new();
    for known in KNOWN.iter() {
        for package in &known.packages {
            let code = match known.registry {
                Registry::Npm => format!("/node_modules/{package}/dist/"),
                Registry::Pypi => format!("/{package}/client/"),
            };
            let paths = read.clone().filter_map(Path::to_str);
            let folders =
                BTreeSet::from_iter(paths.filter_map(|path| Some(path.rsplit_once(&code)?.0)));
            let versions = folders
                .into_iter()
                .filter_map(|at| known.registry.version_in(at.as_ref(), package));
            sdks.extend(versions.map(|version| Sdk {
                host: known.host,
                package: package.clone(),
                version,
            }));
        }
    }
    sdks
}

impl Sdk {
    /// What it may have handed down to a host with this finding.
    pub fn fault_behind(&self, finding: &Finding) -> Option<Inherited> {
        let version = numbers_of(&self.version)?;
        let faults =
            KNOWN.iter().filter(|known| known.host == self.host).flat_map(|known| &known.faults);
        let mut of_release = faults.filter(|fault| {
            numbers_of(&fault.first).is_some_and(|first| first <= version)
                && numbers_of(&fault.last).is_some_and(|last| version <= last)
        });
        of_release.find_map(|fault| {
            Some(Inherited {
                sdk: format!("{} {}", self.package, self.version),
                scenario: fault.scenarios.intersection(&finding.fails).next()?.clone(),
                mended_in: fault.mended_in.clone(),
            })
        })
    }
}

#[test]
fn each_known_fault_names_releases_in_order_and_scenarios_that_exist() {
    let suite = hostcheck_scenarios::Suite::built_in().unwrap();
    assert!(KNOWN.len() >= 2);
    for fault in KNOWN.iter().flat_map(|known| &known.faults) {
        let releases = [&fault.first, &fault.last].into_iter().chain(&fault.mended_in);
        assert!(releases.map(|release| numbers_of(release).unwrap()).is_sorted());
        for id in &fault.scenarios {
            assert!(suite.scenarios.iter().any(|scenario| scenario.id == *id), "{id}");
        }
    }
}
