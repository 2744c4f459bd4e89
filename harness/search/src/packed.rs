//! Compressed data: where it may begin, and what it holds.

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use lzma_rust2::LzmaReader;

const SIGNATURES: [&[u8]; 9] = [
    b"\x1f\x8b\x08",
    b"\x78\x01",
    b"\x78\x5e",
    b"\x78\x9c",
    b"\x78\xda",
    b"BZh",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"PK\x03\x04",
];
const LONGEST_SIGNATURE: usize = 5;
const BLOCK_BYTES: u64 = 64 * 1024;
const ZIP_HEADER_BYTES: usize = 30;
const ZIP_LZMA: u64 = 14;
/// That of the strongest preset.
const MAX_DICTIONARY_BYTES: u32 = 64 * 1024 * 1024;

/// Only that kind of match is searched for with vector instructions.
static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(SIGNATURES)
        .expect("they are few and short")
});

/// Some of these are chance, which unpacking shows at once.
pub fn starts_in(mut stream: impl Read) -> Vec<u64> {
    let (mut starts, mut block, mut offset) = (Vec::new(), Vec::new(), 0);
    while let Ok(1..) = (&mut stream).take(BLOCK_BYTES).read_to_end(&mut block) {
        starts.extend(FINDER.find_iter(&block).map(|signature| offset + signature.start() as u64));
        offset += block.drain(..block.len().saturating_sub(LONGEST_SIGNATURE)).len() as u64;
    }
    starts.sort_unstable();
    starts.dedup();
    starts
}

/// Compressed data never is.
pub fn is_text(bytes: &[u8]) -> bool {
    // With no early exit, many bytes are compared at once.
    let is_control = |byte: u8| byte < b' ' && !matches!(byte, b'\t'..=b'\r' | 0x1b);
    !bytes.iter().fold(false, |has_control, &byte| has_control | is_control(byte))
        && str::from_utf8(bytes).is_ok()
}

/// What is packed anywhere in `bytes`.
pub fn members_in(bytes: &[u8]) -> impl Iterator<Item = Box<dyn Read + '_>> {
    // A decoder that meets bad data drops what it made of the same input, so it gets a byte at a time.
    let unpack_at = |start| unpack(io::BufReader::with_capacity(1, &bytes[start..]));
    FINDER.find_iter(bytes).flat_map(move |signature| unpack_at(signature.start()))
}

/// The first `most` bytes of a file that is compressed as a whole. `None` for any other file.
pub fn unpacked(mut file: &[u8], most: u64) -> Option<Vec<u8>> {
    SIGNATURES.iter().find(|signature| file.starts_with(signature))?;
    let mut content = Vec::new();
    unpack(&mut file).ok()?.take(most).read_to_end(&mut content).ok()?;
    file.is_empty().then_some(content)
}

/// The formats that have no signature, so that only trying them tells.
#[derive(Clone, Copy)]
pub enum Unsigned {
    Deflate,
    Brotli,
}

impl Unsigned {
    pub fn unpack<'a>(self, stream: impl BufRead + 'a) -> Box<dyn Read + 'a> {
        match self {
            Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(stream)),
            Self::Brotli => Box::new(brotli_decompressor::Decompressor::new(stream, 0)),
        }
    }
}

/// One member, frame or file. The next one has a signature of its own.
pub fn unpack<'a>(mut stream: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match stream.fill_buf()?.first() {
        Some(0x1f) => Box::new(flate2::bufread::GzDecoder::new(stream)),
        Some(0x78) => Box::new(flate2::bufread::ZlibDecoder::new(stream)),
        Some(b'B') => Box::new(bzip2::bufread::BzDecoder::new(stream)),
        Some(0xfd) => Box::new(lzma_rust2::XzReader::new(stream, false)),
        Some(0x28) => {
            Box::new(ruzstd::decoding::StreamingDecoder::new(stream).map_err(io::Error::other)?)
        }
        _ => unzip(stream)?,
    })
}

/// A zip that was written as a stream gives no sizes here, and the decoders need none. Its other
/// methods, such as bzip2, have signatures of their own.
fn unzip<'a>(mut stream: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut header = [0; ZIP_HEADER_BYTES];
    stream.read_exact(&mut header)?;
    let field_at = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
    let (method, name_and_extra) = (field_at(8), field_at(26) + field_at(28));
    io::copy(&mut (&mut stream).take(name_and_extra), &mut io::sink())?;
    if method != ZIP_LZMA {
        return Ok(Box::new(flate2::bufread::DeflateDecoder::new(stream)));
    }
    let mut settings = [0; 9];
    stream.read_exact(&mut settings)?;
    let [_, _, _, _, properties, dictionary @ ..] = settings;
    let dictionary = u32::from_le_bytes(dictionary).min(MAX_DICTIONARY_BYTES);
    Ok(Box::new(LzmaReader::new_with_props(stream, u64::MAX, properties, dictionary, None)?))
}
