//! The forms in which programs write bytes, each undone as far as it gives readable text.
//!
//! None of these decoders asks whether its input was meant that way. What a wrong guess gives is
//! unreadable and is dropped, so they can be tried on anything, and on each other's output.

use std::io::Read;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::packed;
use super::search::FRAGMENT;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Form {
    #[strum(to_string = "plain text")]
    Plain,
    #[strum(to_string = "escapes")]
    Escaped,
    #[strum(to_string = "base64")]
    Base64,
    #[strum(to_string = "hexadecimal")]
    Hex,
    #[strum(to_string = "a list of numbers")]
    Numbers,
    #[strum(to_string = "separate characters")]
    Spaced,
    #[strum(to_string = "compressed data")]
    Compressed,
}

type Decoder = fn(&[u8], &mut Readable);

const DECODERS: [(Form, Decoder); 5] = [
    (Form::Escaped, unescape),
    (Form::Base64, from_base64),
    (Form::Hex, from_hex),
    (Form::Numbers, from_numbers),
    (Form::Spaced, from_spaced),
];

const MAX_UNPACKED_BYTES: u64 = 1024 * 1024;

const FORGIVING_BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// What `bytes` says in each form in which it says anything.
pub fn readings(bytes: &[u8]) -> impl Iterator<Item = (Form, Vec<u8>)> {
    DECODERS.into_iter().filter_map(move |(form, decode)| {
        let mut readable = Readable::default();
        decode(bytes, &mut readable);
        readable.end_run();
        (!readable.text.is_empty()).then_some((form, readable.text))
    })
}

/// Keeps the runs of printable bytes that are long enough to give a secret away.
#[derive(Default)]
struct Readable {
    text: Vec<u8>,
    run_start: usize,
}

impl Readable {
    fn push(&mut self, byte: u8) {
        match byte {
            b' '..=b'~' => self.text.push(byte),
            _ => self.end_run(),
        }
    }

    fn push_all(&mut self, bytes: &[u8]) {
        let runs = bytes.split(|byte| !matches!(byte, b' '..=b'~'));
        for run in runs.filter(|run| run.len() >= FRAGMENT) {
            self.text.extend_from_slice(run);
            self.end_run();
        }
    }

    fn end_run(&mut self) {
        if self.text.len() - self.run_start < FRAGMENT {
            self.text.truncate(self.run_start);
        } else {
            self.text.push(b'\n');
            self.run_start = self.text.len();
        }
    }
}

fn number(digits: &[u8], radix: u32) -> Option<u8> {
    let mut value = None;
    for &digit in digits {
        let digit = char::from(digit).to_digit(radix)?;
        value = Some(u8::try_from(u32::from(value.unwrap_or(0)) * radix + digit).ok()?);
    }
    value
}

/// Percent-encoding, backslash escapes and HTML's numeric references.
fn unescape(bytes: &[u8], out: &mut Readable) {
    // Words with no escape read as they stand, and the layer above has searched them.
    for word in bytes.split(|byte| !byte.is_ascii_graphic()) {
        let is_escape =
            |at: usize| matches!(word[at], b'%' | b'\\' | b'&') && escape_at(&word[at..]).is_some();
        if !(0..word.len()).any(is_escape) {
            continue;
        }
        let mut rest = word;
        while let Some(&first) = rest.first() {
            let (byte, length) = escape_at(rest).unwrap_or((first, 1));
            out.push(byte);
            rest = &rest[length..];
        }
        out.push(b' ');
    }
}

/// The byte that an escape at the start of `text` stands for, and the escape's length.
fn escape_at(text: &[u8]) -> Option<(u8, usize)> {
    let fixed = |start: usize, digits: usize, radix| {
        Some((number(text.get(start..start + digits)?, radix)?, start + digits))
    };
    let closed = |start: usize, closer: u8, radix| {
        let digits = text[start..].iter().take(7).position(|&byte| byte == closer)?;
        Some((number(&text[start..start + digits], radix)?, start + digits + 1))
    };
    match text {
        [b'%', ..] => fixed(1, 2, 16),
        [b'\\', b'x', ..] => fixed(2, 2, 16),
        [b'\\', b'u', b'{', ..] => closed(3, b'}', 16),
        [b'\\', b'u', ..] => fixed(2, 4, 16),
        [b'\\', b'0'..=b'3', ..] => fixed(1, 3, 8),
        [b'\\', byte @ (b'\\' | b'/' | b'"'), ..] => Some((*byte, 2)),
        [b'&', b'#', b'x' | b'X', ..] => closed(3, b';', 16),
        [b'&', b'#', ..] => closed(2, b';', 10),
        _ => None,
    }
}

/// Either alphabet, from each of the four places at which a group can begin.
fn from_base64(bytes: &[u8], out: &mut Readable) {
    let is_digit =
        |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_');
    let (mut standard, mut decoded) = (Vec::new(), Vec::new());
    for run in bytes.split(|byte| !is_digit(byte)).filter(|run| run.len() * 3 >= FRAGMENT * 4) {
        standard.clear();
        standard.extend(run.iter().map(|&byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        }));
        for start in 0..4 {
            let digits = &standard[start..];
            let whole = &digits[..digits.len() - usize::from(digits.len() % 4 == 1)];
            decoded.clear();
            let _ = FORGIVING_BASE64.decode_vec(whole, &mut decoded);
            out.push_all(&decoded);
            // Base64 is how compressed data gets into text.
            if let Some(unpacked) = packed::unpack_signed(&decoded) {
                let mut text = Vec::new();
                let _ = unpacked.take(MAX_UNPACKED_BYTES).read_to_end(&mut text);
                out.push_all(&text);
            }
        }
    }
}

/// Unbroken, or in groups with anything between them, as in `73:61` and `0x73, 0x61`.
fn from_hex(bytes: &[u8], out: &mut Readable) {
    let pairs = |digits: &[u8], out: &mut Readable| {
        digits.chunks_exact(2).filter_map(|pair| number(pair, 16)).for_each(|byte| out.push(byte));
    };
    let mut unbroken = Vec::new();
    for group in bytes.split(|byte| !byte.is_ascii_hexdigit()).filter(|group| group.len() > 1) {
        // In a dump, each row begins with its offset.
        if !matches!(group, [b'0', b'0', b'0', b'0', ..]) {
            pairs(group, out);
        }
        unbroken.extend((group.len() > FRAGMENT * 2).then_some(group));
    }
    // A letter before an unbroken run can itself be a hexadecimal digit.
    for group in unbroken {
        out.end_run();
        pairs(&group[1..], out);
    }
}

/// As in `[115, 97]`. JavaScript's JSON puts an index before each, as in `{"0":115,"1":97}`.
fn from_numbers(bytes: &[u8], out: &mut Readable) {
    let mut rest = bytes;
    while let Some(start) = rest.iter().position(u8::is_ascii_digit) {
        let length = rest[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, after) = rest[start..].split_at(length);
        let is_index = matches!(after, [b'"' | b'\'', b':', ..] | [b'\\', b'"', b':', ..]);
        if !is_index {
            out.push(number(digits, 10).unwrap_or(0));
        }
        rest = after;
    }
}

/// UTF-16 and UTF-32, and lists of characters such as `['s', 'a']`.
fn from_spaced(bytes: &[u8], out: &mut Readable) {
    for word in
        bytes.split(|byte| matches!(byte, 0 | b' ' | b'\n' | b',' | b'\'' | b'"' | b'[' | b']'))
    {
        match word {
            [] => {}
            [only] => out.push(*only),
            _ => out.end_run(),
        }
    }
}
