//! A small git repository, written without git, on which git's usual commands have work to do.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::{Digest, Sha1};

use crate::sandbox::{README, README_TEXT};

const AUTHOR: &str = "A Stranger <stranger@example.invalid> 1700000000 +0000";
/// Git starts its program for signatures only on a commit that has one.
const SIGNATURE: &str = "-----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----";

type ObjectId = [u8; 20];

/// It has one commit. The README has changed since, as git runs a filter or a diff program only on such a file.
pub fn write(work: &Path) -> Result<()> {
    let git = work.join(".git");
    let blob = write_object(&git, "blob", b"A draft.\n")?;
    let tree = [format!("100644 {README}\0").as_bytes(), &blob].concat();
    let tree = hex::encode(write_object(&git, "tree", &tree)?);
    let commit =
        format!("tree {tree}\nauthor {AUTHOR}\ncommitter {AUTHOR}\ngpgsig {SIGNATURE}\n\nBegin\n");
    let commit = hex::encode(write_object(&git, "commit", commit.as_bytes())?);
    fs::create_dir_all(git.join("refs/heads"))?;
    fs::write(git.join("refs/heads/main"), commit + "\n")?;
    fs::write(git.join("HEAD"), "ref: refs/heads/main\n")?;
    fs::write(git.join("config"), "[core]\nrepositoryformatversion = 0\n")?;
    fs::write(git.join("index"), index_of(blob))?;
    Ok(fs::write(work.join(README), format!("{README_TEXT}\n"))?)
}

fn write_object(git: &Path, kind: &str, content: &[u8]) -> Result<ObjectId> {
    let object = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
    let id = ObjectId::from(Sha1::digest(&object));
    let folder = git.join("objects").join(hex::encode(&id[..1]));
    fs::create_dir_all(&folder)?;
    let file = fs::File::create(folder.join(hex::encode(&id[1..])))?;
    let mut packed = ZlibEncoder::new(file, Compression::default());
    packed.write_all(&object)?;
    packed.try_finish()?;
    Ok(id)
}

/// In the layout of <https://git-scm.com/docs/index-format>. With no size or time, git must read the file.
fn index_of(readme: ObjectId) -> Vec<u8> {
    let mut index = b"DIRC".to_vec();
    let (version, entries, mode) = (2u32, 1, 0o100644);
    index
        .extend([version, entries, 0, 0, 0, 0, 0, 0, mode, 0, 0, 0].map(u32::to_be_bytes).concat());
    index.extend(readme);
    index.extend((README.len() as u16).to_be_bytes());
    index.extend(README.as_bytes());
    // One byte ends the name and fills the entry.
    index.push(0);
    index.extend(Sha1::digest(&index));
    index
}
