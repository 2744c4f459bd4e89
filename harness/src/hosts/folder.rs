//! A host's folder, with its recipe and its scripts: one of `harness/hosts`, or a user's.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use super::Recipe;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/hosts");

const RECIPE: &str = "recipe.toml";
const MAX_FILE_BYTES: u64 = 64 * 1024;

#[derive(Clone)]
pub enum HostFolder {
    BuiltIn(&'static str),
    /// The absolute path of the recipe.
    Users(PathBuf),
}

impl HostFolder {
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.dirs().filter_map(|folder| folder.path().to_str())
    }

    pub fn built_in(name: &str) -> Option<Self> {
        Self::names().find(|&known| known == name).map(Self::BuiltIn)
    }

    pub fn of_file(recipe: &Path) -> Result<Self> {
        Ok(Self::Users(std::path::absolute(recipe)?))
    }

    /// What `{recipe}` stands for.
    pub fn path(&self) -> PathBuf {
        match self {
            Self::BuiltIn(_) => PathBuf::new(),
            Self::Users(recipe) => recipe.with_file_name(""),
        }
    }

    pub fn recipe(&self, variant: Option<&str>) -> Result<Recipe> {
        let (shown, text) = match self {
            Self::BuiltIn(name) => (Path::new(name).join(RECIPE), self.read(RECIPE)),
            Self::Users(recipe) => (recipe.clone(), read_limited(recipe)),
        };
        text.and_then(|text| Recipe::parse(&text, variant))
            .with_context(|| shown.display().to_string())
    }

    pub fn read(&self, file: &str) -> Result<String> {
        match self {
            Self::BuiltIn(name) => {
                let found = BUILT_IN.get_file(format!("{name}/{file}"));
                Ok(found.and_then(|found| found.contents_utf8()).context("no such file")?.into())
            }
            Self::Users(_) => read_limited(&self.path().join(file)),
        }
    }

    /// Copies `scripts` to a folder in the installed `package`, from where they can import it.
    pub fn put_beside(&self, package: &Path, scripts: &[&String]) -> Result<PathBuf> {
        let mut files = Vec::new();
        for script in scripts {
            files
                .push((script, self.read(script).with_context(|| format!("the script {script}"))?));
        }
        let mut hasher = DefaultHasher::new();
        files.hash(&mut hasher);
        // Another release of hostcheck, or another run, may be using the cache.
        let folder = package.join(format!("hostcheck-{:x}", hasher.finish()));
        if !folder.exists() {
            let draft = tempfile::tempdir_in(package)?;
            for (name, text) in files {
                std::fs::write(draft.path().join(name), text)?;
            }
            std::fs::rename(draft.path(), &folder)
                .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(folder)
    }
}

fn read_limited(path: &Path) -> Result<String> {
    let text = std::io::read_to_string(std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1))?;
    ensure!(text.len() as u64 <= MAX_FILE_BYTES, "larger than the limit of {MAX_FILE_BYTES} bytes");
    Ok(text)
}

#[test]
fn each_built_in_folder_is_whole() {
    for name in HostFolder::names() {
        let folder = HostFolder::BuiltIn(name);
        let recipe = folder.recipe(None).unwrap();
        assert_eq!(recipe.name, name);
        assert!(recipe.mode.is_some() && !recipe.about.is_empty(), "{name}");
        assert!(recipe.package.as_ref().unwrap().release.is_some(), "{name}");
        for file in recipe.script_files() {
            assert!(folder.read(file).unwrap().contains('\n'), "{name}/{file}");
        }
    }
}
