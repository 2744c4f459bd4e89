//! A set of requirements and scenarios: the built-in one, with any folders of a user's own.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use walkdir::{DirEntry, WalkDir};

use crate::error::Source;
use crate::{LoadError, MAX_FILE_BYTES, Registry, Requirement, Scenario, pairs};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suite");
const REGISTRY_FILE: &str = "requirements.toml";
/// Ends the id of a user's scenario that is named like a built-in one.
const OWN: &str = "-own";

/// Both lists are in the order of the registry.
#[derive(Debug, Default)]
pub struct Suite {
    pub requirements: Vec<Arc<Requirement>>,
    pub scenarios: Vec<Scenario>,
    /// What its user should know about their own files.
    pub warnings: Vec<String>,
    /// The ids of the built-in requirements and scenarios. A user may have taken one before the
    /// built-in suite did, and that folder must still load.
    built_in: HashSet<String>,
}

impl Suite {
    pub fn built_in() -> Result<Self, LoadError> {
        let files = BUILT_IN.files().chain(BUILT_IN.dirs().flat_map(Dir::files));
        let sources = files.map(|file| Source {
            name: file.path().display().to_string(),
            text: String::from_utf8_lossy(file.contents()).into_owned(),
            needs_lint: false,
        });
        let mut suite = Self::default().with_sources(&sources.collect::<Vec<_>>())?;
        let kept = suite.requirements.iter().find(|known| known.id == pairs::REQUIREMENT);
        suite.scenarios.extend(kept.into_iter().flat_map(Scenario::of_all_pairs));
        suite.sort();
        for Scenario { id, requirement, .. } in &suite.scenarios {
            suite.built_in.extend([id.clone(), requirement.id.clone()]);
        }
        Ok(suite)
    }

    /// Adds every `.toml` file below `folder` that is not hidden. One named `requirements.toml` is a registry.
    pub fn with_folder(self, folder: &Path) -> Result<Self, LoadError> {
        let mut sources = Vec::new();
        // Editors and macOS keep copies and notes under names that begin with a dot.
        let is_shown = |entry: &DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        for entry in entries.into_iter().filter_entry(is_shown) {
            let entry = entry.map_err(|error| LoadError::new(folder.display(), error))?;
            let ending = entry.path().extension().unwrap_or_default();
            if entry.file_type().is_file() && ending.eq_ignore_ascii_case("toml") {
                sources.push(read(entry.path())?);
            }
        }
        if sources.is_empty() {
            return Err(LoadError::new(folder.display(), "holds no .toml file"));
        }
        let suite = self.with_sources(&sources)?;
        let tested: HashSet<_> =
            suite.scenarios.iter().map(|scenario| &scenario.requirement.id).collect();
        let Some(untested) =
            suite.requirements.iter().find(|requirement| !tested.contains(&requirement.id))
        else {
            return Ok(suite);
        };
        let registry =
            sources.iter().find(|source| is_registry(source) && source.text.contains(&untested.id));
        Err(LoadError::new(
            registry.map_or(REGISTRY_FILE, |source| &source.name),
            format!("the requirement `{}` has no scenario", untested.id),
        ))
    }

    fn with_sources(mut self, sources: &[Source]) -> Result<Self, LoadError> {
        let (registries, files): (Vec<_>, Vec<_>) =
            sources.iter().partition(|source| is_registry(source));
        for source in registries {
            self.register(source)?;
        }
        let mut ids: HashSet<_> =
            self.scenarios.iter().map(|scenario| scenario.id.clone()).collect();
        for source in files {
            let stem = Path::new(&source.name).file_stem().unwrap_or_default().to_string_lossy();
            if !is_plain(&stem) {
                return Err(LoadError::new(
                    &source.name,
                    "name the file with letters, digits, `-`, `_` and `.`, since it becomes an id",
                ));
            }
            for mut scenario in Scenario::load(source, &stem, &self.requirements)? {
                if self.built_in.contains(&scenario.id) {
                    let (file, id) = (&source.name, &scenario.id);
                    self.warnings.push(format!(
                        "{file}: `{id}` is built in, so yours runs beside it as `{id}{OWN}`"
                    ));
                    scenario.id += OWN;
                }
                if !ids.insert(scenario.id.clone()) {
                    let cause = format!("the scenario `{}` exists already", scenario.id);
                    return Err(LoadError::new(&source.name, cause));
                }
                self.warnings.extend(scenario.defect.as_ref().map(ToString::to_string));
                self.scenarios.push(scenario);
            }
        }
        self.sort();
        self.warnings.dedup();
        Ok(self)
    }

    fn sort(&mut self) {
        let rank = |scenario: &Scenario| {
            self.requirements.iter().position(|known| Arc::ptr_eq(known, &scenario.requirement))
        };
        self.scenarios.sort_by_cached_key(rank);
    }

    fn register(&mut self, source: &Source) -> Result<(), LoadError> {
        for requirement in source.deserialize::<Registry>(source.parse()?)?.requirement {
            let id = &requirement.id;
            let refuse = |cause| {
                Err(source
                    .error(source.text.rfind(id).unwrap_or(0)..0, format!("the id `{id}` {cause}")))
            };
            if !is_plain(id) || !id.contains('.') {
                return refuse("must read BOUNDARY.NAME, in letters, digits, `-` and `_`");
            }
            if !self.requirements.iter().any(|known| known.id == *id) {
                self.requirements.push(Arc::new(requirement));
            } else if self.built_in.contains(id) {
                self.warnings
                    .push(format!("{}: `{id}` is built in, and that wording is used", source.name));
            } else {
                return refuse("exists already");
            }
        }
        Ok(())
    }
}

fn is_registry(source: &Source) -> bool {
    Path::new(&source.name).file_name().unwrap_or_default().eq_ignore_ascii_case(REGISTRY_FILE)
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

fn read(path: &Path) -> Result<Source, LoadError> {
    let mut source =
        Source { name: path.display().to_string(), text: String::new(), needs_lint: true };
    match std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut source.text))
    {
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(LoadError::new(source.name, format!("larger than {MAX_FILE_BYTES} bytes")))
        }
        Ok(_) => Ok(source),
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => Err(LoadError::new(
            source.name,
            "it is not UTF-8: save it so (PowerShell's `>` writes UTF-16)",
        )),
        Err(error) => Err(LoadError::new(source.name, error)),
    }
}
