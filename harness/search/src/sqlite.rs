//! Reads the rows of an SQLite database. A long row is spread over a chain of pages, which
//! breaks any compressed data in it. The layout is that of <https://sqlite.org/fileformat.html>.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read, Seek, SeekFrom};

const DATABASE_MAGIC: &[u8] = b"SQLite format 3\0";
const DATABASE_HEADER_BYTES: usize = 100;
/// A write-ahead log's. Its next byte gives the byte order of the checksums.
const LOG_MAGIC: &[u8] = b"\x37\x7f\x06";
const LOG_HEADER_BYTES: u64 = 32;
const FRAME_HEADER_BYTES: u64 = 24;
const PAGE_SIZES: std::ops::RangeInclusive<usize> = 512..=65536;
const TABLE_LEAF: u8 = 0x0d;
const INDEX_LEAF: u8 = 0x0a;
const INDEX_INTERIOR: u8 = 0x02;
const LINK_BYTES: usize = 4;
/// By the code of each type that is no text and no blob.
const NUMBER_BYTES: [usize; 12] = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0];

pub struct Database {
    /// Of a page, without what is reserved at its end.
    usable_bytes: usize,
    /// Where each page stands in the file, by its number. A log holds several versions of one.
    pages: BTreeMap<usize, Vec<u64>>,
}

pub struct Row {
    /// Of the page in which it begins.
    pub offset: u64,
    start: Vec<u8>,
    length: usize,
    /// In which a long row goes on.
    next_page: usize,
}

impl Database {
    /// `None` if the file is neither a database nor the log of one.
    pub fn open(file: &mut (impl Read + Seek), size: u64) -> Option<Self> {
        let header = read_at(file, 0, DATABASE_HEADER_BYTES).ok()?;
        let mut pages = BTreeMap::<_, Vec<_>>::new();
        if header.starts_with(DATABASE_MAGIC) {
            let page_bytes = match number_in(&header[16..18]) {
                1 => *PAGE_SIZES.end(),
                bytes => Some(bytes).filter(|bytes| PAGE_SIZES.contains(bytes))?,
            };
            pages.extend((1..).zip((0..size).step_by(page_bytes).map(|offset| vec![offset])));
            return Some(Self { usable_bytes: page_bytes - usize::from(header[20]), pages });
        }
        let page_bytes = number_in(&header[8..12]);
        if !header.starts_with(LOG_MAGIC) || !PAGE_SIZES.contains(&page_bytes) {
            return None;
        }
        for frame in (LOG_HEADER_BYTES..size).step_by(FRAME_HEADER_BYTES as usize + page_bytes) {
            let Ok(number) = read_at(file, frame, LINK_BYTES) else { break };
            pages.entry(number_in(&number)).or_default().push(frame + FRAME_HEADER_BYTES);
        }
        Some(Self { usable_bytes: page_bytes, pages })
    }

    /// The offset of every version of every page, but for the first, which holds the schema.
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        self.pages.range(2..).flat_map(|(_, versions)| versions).copied()
    }

    pub fn rows_at(&self, file: &mut (impl Read + Seek), offset: u64, only_long: bool) -> Vec<Row> {
        let Ok(page) = read_at(file, offset, self.usable_bytes) else { return Vec::new() };
        let header_bytes = match page[0] {
            TABLE_LEAF | INDEX_LEAF => 8,
            INDEX_INTERIOR => 12,
            _ => return Vec::new(),
        };
        let cells = page[header_bytes..].chunks_exact(2).take(number_in(&page[3..5]));
        let row_in = |cell| self.row_in(page.get(number_in(cell)..)?, page[0], offset, only_long);
        cells.filter_map(row_in).collect()
    }

    fn row_in(&self, mut cell: &[u8], kind: u8, offset: u64, only_long: bool) -> Option<Row> {
        if kind == INDEX_INTERIOR {
            cell = cell.get(LINK_BYTES..)?;
        }
        let length = take_varint(&mut cell)?;
        let share_of_page = |part: usize| (self.usable_bytes - 12) * part / 255 - 23;
        let (least, mut most) = (share_of_page(32), share_of_page(64));
        if kind == TABLE_LEAF {
            take_varint(&mut cell)?;
            most = self.usable_bytes - 35;
        }
        if length <= most {
            let start = cell.get(..length).filter(|_| !only_long)?.into();
            return Some(Row { offset, start, length, next_page: 0 });
        }
        let filling = least + (length - least) % (self.usable_bytes - LINK_BYTES);
        let (start, link) = cell.split_at_checked(if filling <= most { filling } else { least })?;
        let next_page = number_in(link.get(..LINK_BYTES)?);
        Some(Row { offset, start: start.into(), length, next_page })
    }

    /// As far as its chain is whole, and up to about `most` bytes.
    pub fn content_of(&self, file: &mut (impl Read + Seek), row: &Row, most: usize) -> Vec<u8> {
        let (mut content, mut next, mut visited) =
            (row.start.clone(), row.next_page, HashSet::new());
        while content.len() < row.length.min(most) && visited.insert(next) {
            // The version that was written with the row stands nearest to it.
            let versions = self.pages.get(&next).into_iter().flatten();
            let Some(&offset) = versions.min_by_key(|at| at.abs_diff(row.offset)) else { break };
            let Ok(page) = read_at(file, offset, self.usable_bytes) else { break };
            next = number_in(&page[..LINK_BYTES]);
            content.extend_from_slice(&page[LINK_BYTES..]);
        }
        content.truncate(row.length);
        content
    }
}

/// For each page of a database, the texts and blobs in its rows. Empty for any other content.
pub fn database_values(content: &[u8]) -> Vec<Vec<Vec<u8>>> {
    let mut file = io::Cursor::new(content);
    let Some(database) = Database::open(&mut file, content.len() as u64) else { return Vec::new() };
    let (mut pages, mut bytes_left) = (Vec::new(), content.len());
    for offset in database.offsets() {
        let mut values = Vec::new();
        for row in database.rows_at(&mut file, offset, false) {
            // Rows that share their pages would otherwise hold far more than the file does.
            let record = database.content_of(&mut file, &row, bytes_left);
            bytes_left = bytes_left.saturating_sub(record.len());
            values.extend(values_in(&record).unwrap_or_default());
        }
        pages.push(values);
    }
    pages
}

/// A record begins with a code for each column, which gives the type and the length of its value.
fn values_in(record: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (mut codes, mut rest) = record.split_at_checked(take_varint(&mut &*record)?)?;
    take_varint(&mut codes)?;
    let mut values = Vec::new();
    while let Some(code) = take_varint(&mut codes) {
        match NUMBER_BYTES.get(code) {
            Some(&length) => _ = rest.split_off(..length)?,
            None => values.push(rest.split_off(..(code - NUMBER_BYTES.len()) / 2)?.into()),
        }
    }
    Some(values)
}

fn read_at(file: &mut (impl Read + Seek), offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes).map(|()| bytes)
}

fn number_in(big_endian: &[u8]) -> usize {
    big_endian.iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// Its value is right up to eight bytes, which is more than any length has.
fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let last = bytes.iter().take(8).take_while(|&&byte| byte >= 0x80).count();
    let digits = bytes.split_off(..=last)?;
    Some(digits.iter().fold(0, |number, &byte| number << 7 | usize::from(byte & 0x7f)))
}
