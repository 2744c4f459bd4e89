//! A set of requirements and scenarios: the built-in one, with any folders of a user's own.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use walkdir::WalkDir;

use crate::error::Source;
use crate::{LoadError, MAX_FILE_BYTES, Registry, Requirement, Scenario};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suite");
const REGISTRY_FILE: &str = "requirements.toml";

/// Both lists are in the order of the registry.
#[derive(Debug, Default)]
pub struct Suite {
    pub requirements: Vec<Arc<Requirement>>,
    pub scenarios: Vec<Scenario>,
}

impl Suite {
    pub fn built_in() -> Result<Self, LoadError> {
        let files = BUILT_IN.files().chain(BUILT_IN.dirs().flat_map(Dir::files));
        let sources = files.map(|file| Source {
            name: file.path().display().to_string(),
            text: String::from_utf8_lossy(file.contents()).into_owned(),
        });
        Self::default().with_sources(sources.collect())
    }

    /// Adds every `.toml` file below `folder`. One named `requirements.toml` is a registry.
    pub fn with_folder(self, folder: &Path) -> Result<Self, LoadError> {
        let mut sources = Vec::new();
        for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(|error| LoadError::new(folder.display(), error))?;
            if entry.file_type().is_file()
                && entry.path().extension().is_some_and(|ending| ending == "toml")
            {
                sources.push(read(entry.path())?);
            }
        }
        if sources.is_empty() {
            return Err(LoadError::new(folder.display(), "holds no .toml file"));
        }
        self.with_sources(sources)
    }

    fn with_sources(mut self, sources: Vec<Source>) -> Result<Self, LoadError> {
        let (registries, files): (Vec<_>, Vec<_>) =
            sources.iter().partition(|source| Path::new(&source.name).ends_with(REGISTRY_FILE));
        for source in &registries {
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
            for scenario in Scenario::load(source, &stem, &self.requirements)? {
                if !ids.insert(scenario.id.clone()) {
                    return Err(LoadError::new(
                        &source.name,
                        format!("the scenario `{}` exists already", scenario.id),
                    ));
                }
                self.scenarios.push(scenario);
            }
        }
        let rank = |scenario: &Scenario| {
            self.requirements.iter().position(|known| Arc::ptr_eq(known, &scenario.requirement))
        };
        self.scenarios.sort_by_cached_key(rank);

        let tested: HashSet<_> =
            self.scenarios.iter().map(|scenario| &scenario.requirement.id).collect();
        if let Some(untested) =
            self.requirements.iter().find(|requirement| !tested.contains(&requirement.id))
        {
            let registry = registries.iter().find(|source| source.text.contains(&untested.id));
            let name = registry.map_or(REGISTRY_FILE, |source| &source.name);
            return Err(LoadError::new(
                name,
                format!("the requirement `{}` has no scenario", untested.id),
            ));
        }
        Ok(self)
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
            if self.requirements.iter().any(|known| known.id == *id) {
                return refuse("exists already");
            }
            self.requirements.push(Arc::new(requirement));
        }
        Ok(())
    }
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

fn read(path: &Path) -> Result<Source, LoadError> {
    let mut source = Source { name: path.display().to_string(), text: String::new() };
    match std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut source.text))
    {
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(LoadError::new(source.name, format!("larger than {MAX_FILE_BYTES} bytes")))
        }
        Ok(_) => Ok(source),
        Err(error) => Err(LoadError::new(source.name, error)),
    }
}
