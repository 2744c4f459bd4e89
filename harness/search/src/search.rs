//! Finds secrets in bytes: whole or in part, in any letter case, in any of the [`forms`].

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, Read, Seek};
use std::ops::Range;
use std::sync::RwLock;

use aho_corasick::AhoCorasick;

use super::forms::{self, Form};
use super::packed;

/// This many characters in a row give a secret away. Node's JSON errors quote just so many.
pub const FRAGMENT: usize = 10;
/// As in base64 inside JSON inside a URL.
const MAX_LAYERS: usize = 3;
/// Longer than a fragment in its most wasteful form, so that one across two blocks is found.
const OVERLAP_BYTES: usize = 2048;
const BLOCK_BYTES: u64 = 256 * 1024;
const MAX_UNPACKED_BYTES: usize = 16 * 1024 * 1024;
const ZEROS: [u8; 64] = [0; 64];

/// The name of each secret that was found, with the outermost form in which it first was.
pub type Found = BTreeMap<String, Form>;

pub struct Search(RwLock<Index>);

struct Index {
    /// Names and values.
    secrets: Vec<(String, String)>,
    fragments: AhoCorasick,
    /// For each fragment, the place of its secret.
    owners: Vec<usize>,
}

/// Sees each block of a stream first. It may take out what needs no search, and says whether to
/// read on.
pub type BlockFilter<'a> = dyn FnMut(&mut Vec<u8>) -> bool + 'a;

/// A search through bytes that come in pieces.
#[derive(Default)]
pub struct Window(Vec<u8>);

impl Index {
    fn of(secrets: Vec<(String, String)>) -> Self {
        let (mut fragments, mut owners) = (Vec::new(), Vec::new());
        for (place, (_, value)) in secrets.iter().enumerate() {
            fragments.extend(BTreeSet::from_iter(value.as_bytes().windows(FRAGMENT)));
            owners.resize(fragments.len(), place);
        }
        let mut builder = AhoCorasick::builder();
        // Most trials search a few kilobytes, so the quickest to build is the quickest.
        builder
            .ascii_case_insensitive(true)
            .kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA));
        Self {
            fragments: builder.build(fragments).expect("they are few and short"),
            owners,
            secrets,
        }
    }

    fn name_of(&self, fragment: &aho_corasick::Match) -> &String {
        &self.secrets[self.owners[fragment.pattern()]].0
    }
}

impl Search {
    /// `secrets` holds names and values.
    pub fn new<'a>(secrets: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        Self(RwLock::new(Index::of(
            secrets.map(|(name, value)| (name.into(), value.into())).collect(),
        )))
    }

    /// Also finds these from now on, for secrets that a host made up itself.
    pub fn learn(&self, more: Vec<(String, String)>) {
        let mut index = self.0.write().expect("no holder panics");
        *index = Index::of([std::mem::take(&mut index.secrets), more].concat());
    }

    pub fn find(&self, bytes: &[u8]) -> Found {
        let mut found = Found::new();
        self.find_under(bytes, Form::Plain, MAX_LAYERS, &mut found);
        found
    }

    /// Also inside compressed data, up to 16 MiB of it.
    pub fn find_unpacking(&self, bytes: &[u8]) -> Found {
        let mut found = self.find(bytes);
        self.add_unpacked(bytes, &mut found);
        found
    }

    pub fn add_unpacked(&self, bytes: &[u8], found: &mut Found) {
        let mut size = 0;
        self.find_in_compressed(io::Cursor::new(bytes), u64::MAX, found, &mut |block| {
            size += block.len();
            size < MAX_UNPACKED_BYTES
        });
    }

    fn find_under(&self, bytes: &[u8], outermost: Form, layers: usize, found: &mut Found) {
        let index = self.0.read().expect("no holder panics");
        for fragment in index.fragments.find_iter(bytes) {
            found.entry(index.name_of(&fragment).clone()).or_insert(outermost);
        }
        drop(index);
        if layers == 0 {
            return;
        }
        for (form, reading) in forms::readings(bytes) {
            let outermost = if outermost == Form::Plain { form } else { outermost };
            self.find_under(&reading, outermost, layers - 1, found);
        }
    }

    /// Where secrets stand in plain text, in order and without overlap.
    pub fn places(&self, text: &str) -> Vec<(String, Range<usize>)> {
        let index = self.0.read().expect("no holder panics");
        let mut places: Vec<(String, Range<usize>)> = Vec::new();
        for fragment in index.fragments.find_overlapping_iter(text) {
            // A fragment is counted in bytes, and can begin or end inside a character.
            let range =
                text.floor_char_boundary(fragment.start())..text.ceil_char_boundary(fragment.end());
            match places.last_mut() {
                Some((_, place)) if range.start < place.end => place.end = range.end,
                _ => places.push((index.name_of(&fragment).clone(), range)),
            }
        }
        places
    }

    /// Reads to the end, or until `filter` says no.
    pub fn find_in_stream(
        &self,
        stream: &mut dyn Read,
        found: &mut Found,
        filter: &mut BlockFilter,
    ) -> io::Result<()> {
        let (mut window, mut block) = (Window::default(), Vec::new());
        loop {
            block.clear();
            let read = stream.take(BLOCK_BYTES).read_to_end(&mut block);
            let may_go_on = !block.is_empty() && filter(&mut block);
            for (name, form) in window.find(self, &block) {
                found.entry(name).or_insert(form);
            }
            read?;
            if !may_go_on {
                return Ok(());
            }
        }
    }

    /// Unpacks whatever begins in the first `reach` bytes. A log that is still being written breaks
    /// off, so an error only ends the search of that part.
    pub fn find_in_compressed(
        &self,
        mut stream: impl BufRead + Seek,
        reach: u64,
        found: &mut Found,
        filter: &mut BlockFilter,
    ) {
        let mut inside = Found::new();
        for start in packed::starts_in((&mut stream).take(reach)) {
            // An archive of empty files gives no block, and must still be able to stop.
            if !filter(&mut Vec::new()) || stream.seek(io::SeekFrom::Start(start)).is_err() {
                break;
            }
            if let Ok(mut unpacked) = packed::unpack(&mut stream) {
                let _ = self.find_in_stream(&mut unpacked, &mut inside, filter);
            }
        }
        for name in inside.into_keys() {
            found.entry(name).or_insert(Form::Compressed);
        }
    }
}

impl Window {
    /// Searches `piece` together with the end of the one before.
    pub fn find(&mut self, search: &Search, piece: &[u8]) -> Found {
        self.0.drain(..self.0.len().saturating_sub(OVERLAP_BYTES));
        // Databases are mostly zeros, and in every form a run of them says no more than one.
        for part in piece.chunks(ZEROS.len()) {
            self.0.extend(if part == ZEROS { &ZEROS[..1] } else { part });
        }
        search.find(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use base64::prelude::*;
    use bzip2::write::BzEncoder;
    use flate2::write::ZlibEncoder;
    use lzma_rust2::XzWriter;
    use rstest::rstest;

    use super::*;

    const SECRET: &str = "sq7kd3mzx5wt+b2hj6rnv4ye/pc8gu9fa3lso";

    fn search() -> Search {
        Search::new([("secret", SECRET)].into_iter())
    }

    /// Flushed and not finished, like a log that is still being written.
    fn gzipped() -> Vec<u8> {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(SECRET.repeat(9).as_bytes()).and_then(|()| gzip.flush()).unwrap();
        gzip.get_ref().clone()
    }

    fn each_byte(between: &str, write: fn(u8) -> String) -> String {
        SECRET.bytes().map(write).collect::<Vec<_>>().join(between)
    }

    #[rstest]
    #[case::start(SECRET[..10].into())]
    #[case::end(SECRET[27..].into())]
    #[case::middle(SECRET[8..18].into())]
    #[case::upper_case(SECRET.to_uppercase())]
    #[case::base64(BASE64_STANDARD.encode(SECRET))]
    #[case::base64_shifted_once(BASE64_STANDARD.encode(format!("a{SECRET}")))]
    #[case::base64_shifted_twice(BASE64_URL_SAFE_NO_PAD.encode(format!("é{SECRET}")))]
    #[case::base64_of_a_fragment(BASE64_STANDARD_NO_PAD.encode(&SECRET[5..15]))]
    #[case::base64_twice(BASE64_STANDARD.encode(BASE64_STANDARD.encode(SECRET)))]
    #[case::hex(each_byte("", |byte| format!("{byte:02X}")))]
    #[case::hex_after_a_digit(format!("f{}", each_byte("", |byte| format!("{byte:02x}"))))]
    #[case::node_buffer(format!("<Buffer {}>", each_byte(" ", |byte| format!("{byte:02x}"))))]
    #[case::hex_dump(each_byte(" ", |byte| format!("{byte:02x}")).as_bytes().chunks(24).map(|row| format!("00000010 {}\n", row.escape_ascii())).collect())]
    #[case::base64_of_gzip(BASE64_STANDARD.encode(gzipped()))]
    #[case::go_bytes(each_byte(", ", |byte| format!("{byte:#x}")))]
    #[case::rust_bytes(format!("{:?}", SECRET.as_bytes()))]
    #[case::rust_pretty_bytes(format!("{:#?}", SECRET.as_bytes()))]
    #[case::characters(format!("{:?}", Vec::from_iter(SECRET.chars())))]
    #[case::typed_array(serde_json::json!(BTreeMap::from_iter((100..).zip(SECRET.bytes()))).to_string())]
    #[case::percent(each_byte("", |byte| format!("%{byte:02X}")))]
    #[case::percent_twice(each_byte("", |byte| format!("%25{byte:02X}")))]
    #[case::json(each_byte("", |byte| format!("\\u{byte:04x}")))]
    #[case::json_twice(each_byte("", |byte| format!("\\\\u{byte:04x}")))]
    #[case::python(each_byte("", |byte| format!("\\x{byte:02x}")))]
    #[case::octal(each_byte("", |byte| format!("\\{byte:03o}")))]
    #[case::html(each_byte("", |byte| format!("&#{byte};")))]
    #[case::utf16(each_byte("\0", |byte| char::from(byte).into()))]
    fn a_secret_is_found_as_programs_write_it(#[case] written: String) {
        for text in [written.clone(), format!("12:30 debug: headers={written} (3 ms)")] {
            assert!(search().find(text.as_bytes()).contains_key("secret"), "{text}");
        }
    }

    #[test]
    fn a_masked_secret_and_other_text_are_not() {
        let masked = format!("{}…{}", &SECRET[..9], &SECRET[28..]);
        let other = BASE64_STANDARD.encode(include_str!("forms.rs"));
        assert_eq!(search().find(format!("{masked} {other} %\\&#\\u{{").as_bytes()), Found::new());
    }

    #[test]
    fn a_secret_across_two_blocks_is_found() {
        let hex = each_byte("", |byte| format!("{byte:02x}"));
        let text = " ".repeat(BLOCK_BYTES as usize - 10) + &hex[..20];
        let mut found = Found::new();
        search().find_in_stream(&mut text.as_bytes(), &mut found, &mut |_| true).unwrap();
        assert_eq!(found["secret"], Form::Hex);
    }

    #[test]
    fn a_secret_among_zeros_is_found() {
        for zeros in [63, 64, 200] {
            let page = format!("{0}{1}{0}", "\0".repeat(zeros), &SECRET[..FRAGMENT]);
            assert!(Window::default().find(&search(), page.as_bytes()).contains_key("secret"));
        }
    }

    fn written_to<W: Write>(mut packer: W) -> W {
        packer.write_all(SECRET.repeat(9).as_bytes()).unwrap();
        packer
    }

    fn zstd(text: &str) -> Vec<u8> {
        let level = ruzstd::encoding::CompressionLevel::Fastest;
        ruzstd::encoding::compress_to_vec(text.as_bytes(), level)
    }

    fn streamed_zip() -> Vec<u8> {
        let mut archive = zip::ZipWriter::new_stream(Vec::new());
        archive.start_file("log", zip::write::SimpleFileOptions::default()).unwrap();
        written_to(archive).finish().unwrap().into_inner()
    }

    fn zipped_after_an_empty_file() -> Vec<u8> {
        let mut archive = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
        for name in ["empty", "log"] {
            archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        }
        written_to(archive).finish().unwrap().into_inner()
    }

    #[rstest]
    #[case::gzip_not_yet_closed(gzipped())]
    #[case::zlib(written_to(ZlibEncoder::new(Vec::new(), Default::default())).finish().unwrap())]
    #[case::bzip2(written_to(BzEncoder::new(Vec::new(), Default::default())).finish().unwrap())]
    #[case::xz(written_to(XzWriter::new(Vec::new(), Default::default()).unwrap()).finish().unwrap())]
    #[case::second_zstd_frame([zstd("first"), zstd(&SECRET.repeat(9))].concat())]
    #[case::zip(zipped_after_an_empty_file())]
    #[case::streamed_zip(streamed_zip())]
    fn a_compressed_log_is_searched(#[case] packed: Vec<u8>) {
        for before in [0, 7, 64 * 1024 - 1] {
            let log = [&vec![b'.'; before][..], &packed].concat();
            let mut found = Found::new();
            search().find_in_compressed(io::Cursor::new(log), u64::MAX, &mut found, &mut |_| true);
            assert_eq!(found["secret"], Form::Compressed);
        }
    }

    #[test]
    fn a_filter_ends_the_search_of_an_archive() {
        let mut found = Found::new();
        search().find_in_compressed(
            io::Cursor::new(zipped_after_an_empty_file()),
            u64::MAX,
            &mut found,
            &mut |_| false,
        );
        assert_eq!(found, Found::new());
    }

    #[test]
    fn each_stretch_of_a_secret_is_one_place() {
        let text = format!("a {SECRET} b {0}{0}", &SECRET[..12]);
        let places = [2..39, 42..54, 54..66].map(|place| ("secret".to_owned(), place));
        assert_eq!(search().places(&text), places);
    }
}
