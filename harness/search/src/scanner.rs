//! Searches streams of any length, and the compressed data in them, in bounded memory.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::time::Instant;

use crate::known_pages::PAGE_BYTES;
use crate::packed::{self, Unsigned};
use crate::sqlite::Database;
use crate::{Form, Found, Hit, KnownPages, Search};

pub(crate) const BLOCK_BYTES: usize = 256 * 1024;
/// Longer than a fragment in its most wasteful form, so that one across two blocks is found.
const OVERLAP_BYTES: usize = 2048;
/// For all the streams of one scanner.
const MAX_UNPACKED_BYTES: usize = 1024 * 1024 * 1024;
/// As in a compressed log inside a compressed archive.
const MAX_NESTING: usize = 2;
/// Unpacked data is searched for compressed parts in stretches of this size.
pub(crate) const NESTED_BYTES: usize = 16 * 1024 * 1024;
const ZEROS: [u8; 64] = [0; 64];

#[derive(Default)]
pub struct Scanned {
    pub hits: Found,
    /// The scanner was told to stop, or had unpacked as much as it may.
    pub was_cut_short: bool,
}

pub struct Scanner<'a> {
    search: &'a Search,
    known_pages: KnownPages,
    /// No secret existed yet. With `None`, no page is skipped.
    before_secrets: Option<Instant>,
    must_stop: &'a dyn Fn() -> bool,
    /// Hashes of the blocks that held no secret. A file comes by twice: as written, and at the end.
    clean_blocks: HashSet<u64>,
    /// The same for the long rows of databases. A log repeats a row whenever its page changes.
    clean_rows: HashSet<u64>,
    unpacked_bytes: usize,
    /// A read buffer for each depth of nesting, kept because clearing one costs more than most searches.
    buffers: [Vec<u8>; MAX_NESTING + 1],
}

/// The text to search next: the end of the last block, and what has been read since.
#[derive(Default)]
struct Block {
    text: Vec<u8>,
    overlap: usize,
    /// Where each read begins, in `text` and in the stream.
    reads: Vec<(usize, u64)>,
}

impl Block {
    fn add(&mut self, page: &[u8]) {
        // Databases are mostly zeros, and in every form a run of them says no more than one.
        for part in page.chunks(ZEROS.len()) {
            self.text.extend_from_slice(if part == ZEROS { &ZEROS[..1] } else { part });
        }
    }

    fn offset_in_stream(&self, at: usize) -> u64 {
        let later = self.reads.partition_point(|&(start, _)| start <= at);
        self.reads[later.saturating_sub(1)].1
    }

    fn begin_next(&mut self) {
        self.text.drain(..self.text.len().saturating_sub(OVERLAP_BYTES));
        self.overlap = self.text.len();
        self.reads.clear();
    }
}

impl<'a> Scanner<'a> {
    pub fn new(search: &'a Search) -> Self {
        Self {
            search,
            known_pages: KnownPages::default(),
            before_secrets: None,
            must_stop: &|| false,
            clean_blocks: HashSet::new(),
            clean_rows: HashSet::new(),
            unpacked_bytes: 0,
            buffers: Default::default(),
        }
    }

    /// Skips the pages that were seen before `moment`, when no host had the secrets yet.
    pub fn skipping(self, known_pages: &KnownPages, moment: Instant) -> Self {
        Self { known_pages: known_pages.clone(), before_secrets: Some(moment), ..self }
    }

    pub fn until(self, must_stop: &'a dyn Fn() -> bool) -> Self {
        Self { must_stop, ..self }
    }

    /// Pages are counted from the start of each read, so `stream` should give a write at a time.
    pub fn scan(&mut self, stream: &mut (impl Read + Seek)) -> io::Result<Scanned> {
        let (mut scanned, size) = (Scanned::default(), stream.seek(SeekFrom::End(0))?);
        stream.rewind()?;
        let may_be_packed = self.scan_text(stream, size, 0, &mut scanned)?;
        if may_be_packed {
            self.scan_packed(&mut BufReader::new(&mut *stream), 0, &mut scanned)?;
            self.scan_long_rows(stream, size, &mut scanned);
        }
        Ok(scanned)
    }

    fn scan_long_rows(&mut self, file: &mut (impl Read + Seek), size: u64, all: &mut Scanned) {
        let Some(database) = Database::open(file, size) else { return };
        for offset in database.offsets() {
            for row in database.rows_at(file, offset, true) {
                let (content, mut inside) =
                    (database.content_of(file, &row, NESTED_BYTES), Scanned::default());
                self.unpacked_bytes += content.len();
                if (self.must_stop)() || self.unpacked_bytes > MAX_UNPACKED_BYTES {
                    all.was_cut_short = true;
                    return;
                }
                let hash = self.known_pages.hash_of(&content);
                if self.clean_rows.contains(&hash) {
                    continue;
                }
                let open = self.scan_packed(&mut io::Cursor::new(&content), 0, &mut inside);
                let breaks_off = content.len() >= NESTED_BYTES && matches!(open, Ok(Some(_)));
                all.was_cut_short |= inside.was_cut_short || breaks_off;
                self.clean_rows.extend(inside.hits.is_empty().then_some(hash));
                for (secret, hit) in inside.hits {
                    Hit { offset: row.offset, ..hit }.add_to(&mut all.hits, &secret);
                }
            }
        }
    }

    /// Says whether any page was new and no text. `size` need only be a guess.
    fn scan_text(
        &mut self,
        stream: &mut dyn Read,
        size: u64,
        depth: usize,
        scanned: &mut Scanned,
    ) -> io::Result<bool> {
        let mut buffer = std::mem::take(&mut self.buffers[depth]);
        buffer.resize(buffer.len().max(size.min(BLOCK_BYTES as u64) as usize), 0);
        let (mut block, mut offset, mut may_be_packed) = (Block::default(), 0, false);
        let mut nested = Vec::new();
        let ending = loop {
            if (self.must_stop)() || (depth > 0 && self.unpacked_bytes > MAX_UNPACKED_BYTES) {
                scanned.was_cut_short = true;
                break Ok(());
            }
            let read = match stream.read(&mut buffer) {
                Ok(0) => break Ok(()),
                Ok(size) => &buffer[..size],
                Err(error) => break Err(error),
            };
            block.reads.push((block.text.len(), offset));
            offset += read.len() as u64;
            self.unpacked_bytes += if depth > 0 { read.len() } else { 0 };
            for page in read.chunks(PAGE_BYTES) {
                let is_known =
                    self.before_secrets.is_some_and(|then| self.known_pages.is_older(page, then));
                block.add(if is_known { &ZEROS[..1] } else { page });
                may_be_packed = may_be_packed || !(is_known || packed::is_text(page));
            }
            if (1..MAX_NESTING).contains(&depth) && may_be_packed {
                nested.extend_from_slice(read);
            }
            if nested.len() >= NESTED_BYTES {
                let searched = self.scan_nested(&nested, depth, scanned);
                nested.drain(..searched);
                if nested.len() > NESTED_BYTES / 2 {
                    scanned.was_cut_short = true;
                    nested.clear();
                }
            }
            if block.text.len() >= BLOCK_BYTES {
                self.search_block(&block, scanned);
                block.begin_next();
            }
        };
        if block.text.len() > block.overlap {
            self.search_block(&block, scanned);
        }
        self.scan_nested(&nested, depth, scanned);
        self.buffers[depth] = buffer;
        ending.map(|()| may_be_packed)
    }

    /// Gives the number of bytes that are done with. A compressed part may go on after the rest.
    fn scan_nested(&mut self, unpacked: &[u8], depth: usize, scanned: &mut Scanned) -> usize {
        if unpacked.is_empty() {
            return 0;
        }
        let open = self.scan_packed(&mut io::Cursor::new(unpacked), depth, scanned).ok().flatten();
        open.map_or(unpacked.len().saturating_sub(OVERLAP_BYTES), |start| start as usize)
    }

    fn search_block(&mut self, block: &Block, scanned: &mut Scanned) {
        let hash = self.known_pages.hash_of(&block.text);
        if self.clean_blocks.contains(&hash) {
            return;
        }
        let found = self.search.find(&block.text);
        if found.is_empty() {
            self.clean_blocks.insert(hash);
        }
        for (secret, hit) in found {
            let offset = block.offset_in_stream(hit.offset as usize);
            Hit { offset, ..hit }.add_to(&mut scanned.hits, &secret);
        }
    }

    /// A log that is still being written breaks off, so bad data only ends the search of that part.
    /// Gives the start of the first part that reaches the end of `stream`.
    fn scan_packed(
        &mut self,
        stream: &mut (impl BufRead + Seek),
        depth: usize,
        scanned: &mut Scanned,
    ) -> io::Result<Option<u64>> {
        stream.rewind()?;
        let is_text = packed::is_text(stream.fill_buf()?);
        for format in [Unsigned::Deflate, Unsigned::Brotli].into_iter().filter(|_| !is_text) {
            self.scan_unpacked(&mut format.unpack(&mut *stream), 0, depth, scanned);
            stream.rewind()?;
        }
        let mut open = None;
        for start in packed::starts_in(&mut *stream) {
            if scanned.was_cut_short {
                break;
            }
            stream.seek(SeekFrom::Start(start))?;
            if let Ok(mut unpacked) = packed::unpack(&mut *stream) {
                self.scan_unpacked(&mut unpacked, start, depth, scanned);
            }
            if stream.fill_buf()?.is_empty() {
                open = open.or(Some(start));
            }
        }
        Ok(open)
    }

    fn scan_unpacked(&mut self, data: &mut dyn Read, offset: u64, depth: usize, all: &mut Scanned) {
        let mut inside = Scanned::default();
        let _ = self.scan_text(data, u64::MAX, depth + 1, &mut inside);
        all.was_cut_short |= inside.was_cut_short;
        for (secret, hit) in inside.hits {
            Hit { form: Form::Compressed, offset, ..hit }.add_to(&mut all.hits, &secret);
        }
    }
}
