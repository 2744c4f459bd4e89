//! Finds secrets in bytes: whole or in part, in any letter case, in any of the [`forms`].

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;

use parking_lot::{Mutex, RwLock};

use super::forms::{self, Form};
use super::index::{Fragment, Index};
use super::packed;
use super::scanner::{Scanned, Scanner};
use super::{Found, Hit, Quote};

/// This many characters in a row give a secret away. Node's JSON errors quote just so many.
pub const FRAGMENT: usize = 10;
/// As in base64 inside JSON inside a URL.
const MAX_LAYERS: usize = 3;

pub struct Search {
    index: RwLock<Index>,
    /// By the hash of a text, the secrets in it. The parts of a store are asked about for each
    /// of its secrets, in each of its versions.
    held: Mutex<HashMap<u64, Vec<String>>>,
    hasher: RandomState,
}

impl Search {
    /// `secrets` holds names and values.
    pub fn new<'a>(secrets: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut index = Index::default();
        secrets.for_each(|(name, value)| index.add(name, value));
        Self { index: RwLock::new(index), held: Mutex::default(), hasher: RandomState::new() }
    }

    /// Also finds these from now on, for secrets that a host made up itself.
    pub fn learn(&self, more: Vec<(String, String)>) {
        let mut held = self.held.lock();
        held.clear();
        let mut index = self.index.write();
        more.iter().for_each(|(name, value)| index.add(name, value));
    }

    /// From now on a hit of `secret` says whether it stood among these words.
    pub fn learn_quote(&self, secret: &str, quote: Quote) {
        self.index.write().quotes.push((secret.into(), quote));
    }

    pub fn find(&self, bytes: &[u8]) -> Found {
        let mut found = Found::new();
        self.find_under(bytes, Form::Plain, MAX_LAYERS, &mut found);
        found
    }

    pub fn finds(&self, secret: &str, bytes: &[u8]) -> bool {
        let mut held = self.held.lock();
        let names = held.entry(self.hasher.hash_one(bytes));
        let names = names.or_insert_with(|| self.find(bytes).into_keys().collect());
        names.iter().any(|name| name == secret)
    }

    /// Also inside compressed data.
    pub fn find_unpacking(&self, bytes: &[u8]) -> Scanned {
        if packed::is_text(bytes) {
            return Scanned { hits: self.find(bytes), was_cut_short: false };
        }
        Scanner::new(self).scan(&mut io::Cursor::new(bytes)).expect("memory can be read")
    }

    fn find_under(&self, bytes: &[u8], outermost: Form, layers: usize, found: &mut Found) {
        let index = self.index.read();
        for Fragment { start, secret, bits, all_bits } in index.fragments_in(bytes) {
            let offset = if outermost == Form::Plain { start as u64 } else { 0 };
            let mut quotes = index.quotes.iter().filter(|(name, _)| name == secret);
            let is_quoted = quotes.any(|(_, quote)| quote.encloses(bytes, start..start + FRAGMENT));
            Hit { form: outermost, offset, is_quoted, bits, all_bits }.add_to(found, secret);
        }
        drop(index);
        if layers == 0 {
            return;
        }
        for (form, reading) in forms::readings(bytes) {
            // Escapes around another form, such as base64 in JSON, tell a reader little.
            let outermost =
                if matches!(outermost, Form::Plain | Form::Escaped) { form } else { outermost };
            self.find_under(&reading, outermost, layers - 1, found);
        }
    }

    /// Where secrets stand in plain text, in order and without overlap.
    pub fn places(&self, text: &str) -> Vec<(String, Range<usize>)> {
        let index = self.index.read();
        let mut places: Vec<(String, Range<usize>)> = Vec::new();
        for Fragment { start, secret, .. } in index.fragments_in(text.as_bytes()) {
            // A fragment is counted in bytes, and can begin or end inside a character.
            let range = text.floor_char_boundary(start)..text.ceil_char_boundary(start + FRAGMENT);
            match places.last_mut() {
                Some((_, place)) if range.start < place.end => place.end = range.end,
                _ => places.push((secret.clone(), range)),
            }
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::Write;

    use base64::prelude::*;
    use bzip2::write::BzEncoder;
    use flate2::write::{DeflateEncoder, ZlibEncoder};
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

    /// The secret comes late, so all that is before it must be decoded.
    fn long_gzip() -> Vec<u8> {
        gzip_of(format!("{}{SECRET}", include_str!("packed.rs")).as_bytes())
    }

    fn wrapped(text: &str, line_break: &str) -> String {
        Vec::from_iter(text.as_bytes().chunks(76).map(String::from_utf8_lossy)).join(line_break)
    }

    /// Each byte as one character, with all that is not ASCII escaped.
    fn json_string_of(bytes: &[u8]) -> String {
        let text =
            serde_json::json!(String::from_iter(bytes.iter().copied().map(char::from))).to_string();
        let in_ascii =
            |c: char| if c.is_ascii() { c.into() } else { format!("\\u{:04x}", u32::from(c)) };
        text.chars().map(in_ascii).collect()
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
    #[case::narrow_hex_dump_with_text(SECRET.as_bytes().chunks(8).map(|row| format!("0a40  {}  |{}|\n", Vec::from_iter(row.iter().map(|byte| format!("{byte:02x}"))).join(" "), row.escape_ascii())).collect())]
    #[case::dump_of_words(SECRET.as_bytes().chunks(16).map(|row| format!("0000020 {}\n", String::from_iter(row.chunks_exact(2).map(|word| format!("{:02x}{:02x} ", word[1], word[0]))))).collect())]
    #[case::quoted_printable_gzip(long_gzip().chunks(25).map(|row| String::from_iter(row.iter().map(|byte| format!("={byte:02X}"))) + "=\r\n").collect())]
    #[case::base64_of_gzip_in_log_lines(wrapped(&BASE64_STANDARD.encode(long_gzip()), "\n2027-01-02 DEBUG mcp.http: "))]
    #[case::base64_of_gzip_after_a_hash(BASE64_STANDARD.encode(long_gzip()).as_bytes().chunks(76).map(|line| format!("{} {}\n", "c0".repeat(32), line.escape_ascii())).collect())]
    #[case::base64_of_gzip_in_json_lines(wrapped(&BASE64_STANDARD.encode(long_gzip()), "\"}\n{\"level\":\"debug\",\"msg\":\""))]
    #[case::base64_of_gzip(BASE64_STANDARD.encode(gzipped()))]
    #[case::base64_of_zlib(BASE64_STANDARD.encode(written_to(ZlibEncoder::new(Vec::new(), Default::default())).finish().unwrap()))]
    #[case::wrapped_base64_of_gzip(wrapped(&BASE64_STANDARD.encode(long_gzip()), "\r\n"))]
    #[case::wrapped_base64_of_gzip_in_json(wrapped(&BASE64_STANDARD.encode(long_gzip()), "\\n"))]
    #[case::indented_base64_of_gzip(wrapped(&BASE64_STANDARD.encode(long_gzip()), "\n    "))]
    #[case::indented_base64_of_gzip_in_json(wrapped(&BASE64_STANDARD.encode(long_gzip()), "\\n    "))]
    #[case::narrow_base64_of_gzip(BASE64_STANDARD.encode(long_gzip()).as_bytes().chunks(28).map(|line| format!("\t\t{}\n", line.escape_ascii())).collect())]
    #[case::python_bytes_of_gzip(format!("b'{}'", long_gzip().escape_ascii()))]
    #[case::json_string_of_gzip(json_string_of(&long_gzip()))]
    #[case::numbers_of_gzip(format!("{:?}", long_gzip()))]
    #[case::spread(serde_json::json!(BTreeMap::from_iter((0..).zip(SECRET.chars()))).to_string())]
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

    #[rstest]
    #[case::ten_characters(SECRET[..10].into(), 27)]
    #[case::both_ends(format!("{}…{}", &SECRET[..10], &SECRET[27..]), 54)]
    #[case::decoded_as_a_form(SECRET.replace('+', " "), 97)]
    #[case::after_a_fragment(format!("{} {}", &SECRET[..10], BASE64_STANDARD.encode(SECRET)), 100)]
    fn a_hit_says_how_much_was_found(#[case] text: String, #[case] percent: u32) {
        assert_eq!(search().find(text.as_bytes())["secret"].percent(), percent);
    }

    #[rstest]
    #[case::whole(format!("Gateway: the key {SECRET} is refused"), true)]
    #[case::cut_short(format!("Gateway: the key {}", &SECRET[..12]), true)]
    #[case::only_the_end(format!("…{} is refused", &SECRET[25..]), true)]
    #[case::wrapped(format!("Gateway: the\r\nkey \"{SECRET}\""), true)]
    #[case::coloured(format!("Gateway: the key \x1b[1m{SECRET}\x1b[0m is refused"), true)]
    #[case::in_log_lines(format!("Gateway: the key\n12:00 ERROR {SECRET}\n12:00 ERROR is refused"), true)]
    #[case::escaped(format!("Gateway%3A%20the%20key%20{SECRET}"), true)]
    #[case::encoded(BASE64_STANDARD.encode(format!("{SECRET} is refused")), true)]
    #[case::after_a_bare_one(format!("{SECRET}\nGateway: the key {SECRET}"), true)]
    #[case::in_other_words(format!("sending the key {SECRET} is slow"), false)]
    #[case::after_a_masked_quote(format!("Gateway: the key *** is refused: X-Key={SECRET}"), false)]
    #[case::before_a_masked_quote(format!("X-Key={SECRET}: Gateway: the key *** is refused"), false)]
    fn a_hit_says_whether_it_was_quoted(#[case] text: String, #[case] is_quoted: bool) {
        let search = search();
        search.learn_quote("secret", Quote::around(b"Gateway: the key * is refused", 17..18));
        assert_eq!(search.find(text.as_bytes())["secret"].is_quoted, is_quoted);
    }

    #[test]
    fn a_secret_that_is_learned_late_is_found_in_a_text_that_was_asked_about() {
        let (search, text) = (search(), b"verifier=made-up-by-the-host");
        assert!(!search.finds("verifier", text));
        search.learn(vec![("verifier".into(), "made-up-by-the-host".into())]);
        assert!(search.finds("verifier", text) && !search.finds("secret", text));
    }

    #[test]
    fn base64_inside_escapes_is_told_as_base64() {
        let escaped = String::from_iter(
            BASE64_STANDARD.encode(SECRET).bytes().map(|byte| format!("%{byte:02X}")),
        );
        assert_eq!(search().find(escaped.as_bytes())["secret"].form, Form::Base64);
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
        let text = " ".repeat(crate::scanner::BLOCK_BYTES - 10) + &hex[..20];
        assert_eq!(search().find_unpacking(text.as_bytes()).hits["secret"].form, Form::Hex);
    }

    #[test]
    fn a_secret_among_zeros_is_found() {
        for zeros in [63, 64, 200] {
            let page = format!("{0}{1}{0}", "\0".repeat(zeros), &SECRET[..FRAGMENT]);
            assert!(search().find_unpacking(page.as_bytes()).hits.contains_key("secret"));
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
    #[case::second_zstd_frame([zstd("first"), zstd(&format!("{}{SECRET}", include_str!("packed.rs")))].concat())]
    #[case::zip(zipped_after_an_empty_file())]
    #[case::streamed_zip(streamed_zip())]
    fn a_compressed_log_is_searched(#[case] packed: Vec<u8>) {
        for before in [0, 7, 64 * 1024 - 1] {
            let log = [&vec![b'.'; before][..], &packed].concat();
            assert_eq!(search().find_unpacking(&log).hits["secret"].form, Form::Compressed);
        }
    }

    fn gzip_of(bytes: &[u8]) -> Vec<u8> {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(&bytes.repeat(3)).unwrap();
        gzip.finish().unwrap()
    }

    #[rstest]
    #[case::deflate(written_to(DeflateEncoder::new(Vec::new(), Default::default())).finish().unwrap())]
    #[case::brotli(written_to(brotli::CompressorWriter::new(Vec::new(), 0, 9, 22)).into_inner())]
    #[case::archive_of_compressed_logs(gzip_of(&gzipped()))]
    #[case::archive_of_a_log_that_packs_to_zeros(gzip_of(&gzip_of(&[&vec![0; 1 << 20], SECRET.as_bytes()].concat())))]
    fn a_compressed_body_is_searched(#[case] packed: Vec<u8>) {
        assert_eq!(search().find(&packed), Found::new());
        assert_eq!(search().find_unpacking(&packed).hits["secret"].form, Form::Compressed);
    }

    /// An archive whose log begins `early` bytes before a stretch ends, and goes on well after it.
    fn archive_with_log_at(early: usize) -> Vec<u8> {
        // Stored blocks, and then a compressed one, which is found only from the log's start.
        let mut open = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        open.write_all(&vec![0; early + 2 * crate::scanner::BLOCK_BYTES])
            .and_then(|()| open.flush())
            .unwrap();
        let mut log = open.get_ref().clone();
        log.extend(
            written_to(DeflateEncoder::new(Vec::new(), Default::default())).finish().unwrap(),
        );
        let mut archive = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        archive.write_all(&[vec![1; crate::scanner::NESTED_BYTES - early], log].concat()).unwrap();
        archive.finish().unwrap()
    }

    #[test]
    fn a_log_across_two_stretches_of_an_archive_is_searched_or_named() {
        let carried = search().find_unpacking(&archive_with_log_at(1000));
        assert!(carried.hits.contains_key("secret") && !carried.was_cut_short);
        let too_long = archive_with_log_at(crate::scanner::NESTED_BYTES - 1000);
        assert!(search().find_unpacking(&too_long).was_cut_short);
    }

    #[test]
    fn a_scanner_that_must_stop_says_so() {
        let (search, mut archive) = (search(), io::Cursor::new(zipped_after_an_empty_file()));
        let scanned = Scanner::new(&search).until(&|| true).scan(&mut archive).unwrap();
        assert!(scanned.hits.is_empty() && scanned.was_cut_short);
    }

    #[test]
    fn each_stretch_of_a_secret_is_one_place() {
        let text = format!("a {SECRET} b {0}{0}", &SECRET[..12]);
        let places = [2..39, 42..54, 54..66].map(|place| ("secret".to_owned(), place));
        assert_eq!(search().places(&text), places);
    }
}
