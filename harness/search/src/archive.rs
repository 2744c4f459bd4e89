//! The files in a backup, which may be compressed, an archive, or both.

use std::io::{Cursor, Read};

use crate::packed::{is_text, unpacked};

const ZIP_END_BYTES: usize = 22;

/// Each file of an archive of texts, and each one's name. Anything else is one file.
pub fn files_in(file: Vec<u8>, most_bytes: u64) -> Vec<Vec<u8>> {
    let content = unpacked(&file, most_bytes).unwrap_or(file);
    let members = in_tar(&content).or_else(|| in_zip(&content, most_bytes));
    let are_texts = |all: &Vec<Vec<u8>>| !all.is_empty() && all.iter().all(|one| is_text(one));
    members.filter(are_texts).unwrap_or(vec![content])
}

fn in_tar(content: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (mut archive, mut files) = (tar::Archive::new(content), Vec::new());
    // Raw, so that long names and attributes are files too.
    for entry in archive.entries().ok()?.raw(true) {
        let (mut entry, mut file) = (entry.ok()?, Vec::new());
        entry.read_to_end(&mut file).ok()?;
        files.extend([entry.path_bytes().into_owned(), file]);
    }
    archive.into_inner().iter().all(|&byte| byte == 0).then_some(files)
}

fn in_zip(content: &[u8], mut most_bytes: u64) -> Option<Vec<Vec<u8>>> {
    let end = content.last_chunk::<ZIP_END_BYTES>()?;
    if !content.starts_with(b"PK\x03\x04") || !end.starts_with(b"PK\x05\x06") {
        return None;
    }
    let (mut archive, mut files) = (zip::ZipArchive::new(Cursor::new(content)).ok()?, Vec::new());
    for index in 0..archive.len() {
        let (mut entry, mut file) = (archive.by_index(index).ok()?, Vec::new());
        most_bytes -= (&mut entry).take(most_bytes).read_to_end(&mut file).ok()? as u64;
        files.extend([entry.name_raw().to_vec(), file]);
    }
    (most_bytes > 0).then_some(files)
}
