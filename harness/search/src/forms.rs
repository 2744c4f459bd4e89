//! The forms in which programs write bytes, each undone as far as it gives readable text.
//!
//! None of these decoders asks whether its input was meant that way. What a wrong guess gives is
//! unreadable and is dropped, so they can be tried on anything, and on each other's output.

use std::io::Read;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use foldhash::HashSet;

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

type Decoder = fn(&[u8], &mut Vec<u8>);

const DECODERS: [(Form, Decoder); 6] = [
    (Form::Escaped, unescape),
    (Form::Escaped, from_quoted_printable),
    (Form::Base64, from_base64),
    (Form::Hex, from_hex),
    (Form::Numbers, from_numbers),
    (Form::Spaced, from_spaced),
];

/// Between decoded bytes that do not belong together.
const BREAK: u8 = 0;
const MAX_UNPACKED_BYTES: u64 = 1024 * 1024;
/// Programs wrap base64 at 60 to 120 characters.
const WRAPPED_WIDTHS: RangeInclusive<usize> = 60..=120;

const FORGIVING_BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// What `bytes` says in each form in which it says anything.
pub fn readings(bytes: &[u8]) -> impl Iterator<Item = (Form, Vec<u8>)> {
    DECODERS.into_iter().filter_map(move |(form, decode)| {
        let mut decoded = Vec::new();
        decode(bytes, &mut decoded);
        let mut text = readable_in(&decoded);
        // These forms are how compressed data gets into text.
        for unpacked in packed::members_in(&decoded) {
            let mut content = Vec::new();
            let _ = unpacked.take(MAX_UNPACKED_BYTES).read_to_end(&mut content);
            text.extend(readable_in(&content));
        }
        (!text.is_empty()).then_some((form, text))
    })
}

/// The runs of printable bytes that are long enough to give a secret away, each on a line.
fn readable_in(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    for run in bytes.split(|byte| !matches!(byte, b' '..=b'~')).filter(|run| run.len() >= FRAGMENT)
    {
        text.extend_from_slice(run);
        text.push(b'\n');
    }
    text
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
fn unescape(bytes: &[u8], out: &mut Vec<u8>) {
    for line in bytes.split(|byte| matches!(byte, b'\n' | 0)) {
        let is_escape = |&at: &usize| {
            matches!(line[at], b'%' | b'\\' | b'&') && escape_at(&line[at..]).is_some()
        };
        let Some(first) = (0..line.len()).find(is_escape) else { continue };
        let last = (first..line.len()).rfind(is_escape).unwrap_or(first);
        // The words around the escapes read as they stand, and the layer above has searched them.
        let start = line[..first].iter().rposition(|&byte| byte == b' ').unwrap_or(0);
        // Spaces after an escaped line break only indent the next word.
        let last_word = line.len() - line[last + 2..].trim_ascii_start().len();
        let end = (last_word..line.len()).find(|&at| line[at] == b' ').unwrap_or(line.len());
        let mut rest = &line[start..end];
        while let Some(&plain) = rest.first() {
            let (byte, length) = escape_at(rest).unwrap_or((plain, 1));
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
        [b'\\', byte @ (b'\\' | b'/' | b'"' | b'\''), ..] => Some((*byte, 2)),
        [b'\\', b'a', ..] => Some((0x07, 2)),
        [b'\\', b'b', ..] => Some((0x08, 2)),
        [b'\\', b'v', ..] => Some((0x0b, 2)),
        [b'\\', b'f', ..] => Some((0x0c, 2)),
        [b'\\', b'n', ..] => Some((b'\n', 2)),
        [b'\\', b'r', ..] => Some((b'\r', 2)),
        [b'\\', b't', ..] => Some((b'\t', 2)),
        [b'&', b'#', b'x' | b'X', ..] => closed(3, b';', 16),
        [b'&', b'#', ..] => closed(2, b';', 10),
        _ => None,
    }
}

/// As in mail. Apart from the other escapes, since `key=41` is seldom meant as one.
fn from_quoted_printable(bytes: &[u8], out: &mut Vec<u8>) {
    let breaks_line = |at: usize| matches!(bytes[at + 1..], [b'\n', ..] | [b'\r', b'\n', ..]);
    if !memchr::memchr_iter(b'=', bytes).any(breaks_line) {
        return;
    }
    let mut rest = bytes;
    while let [first, after @ ..] = rest {
        let escaped = after.get(..2).and_then(|digits| number(digits, 16));
        rest = match (first, after, escaped) {
            (b'=', [b'\n', next @ ..] | [b'\r', b'\n', next @ ..], _) => next,
            (b'=', _, Some(byte)) => {
                out.push(byte);
                &after[2..]
            }
            _ => {
                out.push(*first);
                after
            }
        };
    }
}

fn is_base64_digit(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// Either alphabet, from each of the four places at which a group can begin.
fn from_base64(bytes: &[u8], out: &mut Vec<u8>) {
    let (mut digits, mut rest, mut after_wrapped) = (Vec::new(), bytes, bytes.len());
    // A log repeats its long words, and each looks like base64.
    let mut decoded_runs = HashSet::default();
    while let Some(start) = rest.iter().position(is_base64_digit) {
        let length = rest[start..].iter().take_while(|byte| is_base64_digit(byte)).count();
        let (run, after) = rest[start..].split_at(length);
        rest = after;
        let next_line = after.strip_prefix(b"\r\n").or(after.strip_prefix(b"\n"));
        let is_short = length * 3 < FRAGMENT * 4;
        // Wrapped lines may be indented, and have any width. Lines that are joined by mistake lose nothing.
        let goes_on = !is_short
            && next_line
                .and_then(|line| line.trim_ascii_start().first())
                .is_some_and(is_base64_digit);
        if fills_wrapped_line(run) && after.len() < after_wrapped {
            after_wrapped = from_logged_base64(run, after, out);
        }
        if digits.is_empty() && !goes_on && (is_short || !decoded_runs.insert(run)) {
            continue;
        }
        digits.extend(in_standard_alphabet(run));
        if goes_on {
            continue;
        }
        (0..4).for_each(|start| decode_base64(&digits[start..], out));
        digits.clear();
    }
}

fn fills_wrapped_line(run: &[u8]) -> bool {
    WRAPPED_WIDTHS.contains(&run.len()) && run.len().is_multiple_of(4)
}

/// Wrapped lines that a logger has each put among words of its own. Gives the length of what follows them.
fn from_logged_base64(first: &[u8], after: &[u8], out: &mut Vec<u8>) -> usize {
    let mut lines = after.split_inclusive(|&byte| byte == b'\n');
    let rest_of_line = lines.next().unwrap_or_default();
    // One of those words may be a hash, which looks like a line of base64.
    let first = std::cmp::max_by_key(first, longest_run_in(rest_of_line), |run| run.len());
    let mut digits = Vec::from_iter(in_standard_alphabet(first));
    let mut left = after.len() - rest_of_line.len();
    for line in lines {
        let longest = longest_run_in(line);
        if longest.len() > first.len() {
            break;
        }
        digits.extend(in_standard_alphabet(longest));
        left -= line.len();
        if longest.len() < first.len() {
            break;
        }
    }
    decode_base64(&digits, out);
    left
}

fn longest_run_in(line: &[u8]) -> &[u8] {
    line.split(|byte| !is_base64_digit(byte)).max_by_key(|run| run.len()).unwrap_or_default()
}

fn in_standard_alphabet(digits: &[u8]) -> impl Iterator<Item = u8> {
    digits.iter().map(|&byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    })
}

fn decode_base64(digits: &[u8], out: &mut Vec<u8>) {
    let whole = &digits[..digits.len() - usize::from(digits.len() % 4 == 1)];
    let _ = FORGIVING_BASE64.decode_vec(whole, out);
    out.push(BREAK);
}

/// Unbroken, or in groups with anything between them, as in `73:61` and `0x73, 0x61`.
fn from_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let pairs = |digits: &[u8], out: &mut Vec<u8>| {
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
        out.push(BREAK);
        pairs(&group[1..], out);
    }
    // A dump's offsets and its column of text would break a secret at the end of each row.
    out.push(BREAK);
    let mut little_endian = vec![BREAK];
    for word in bytes.split(u8::is_ascii_whitespace) {
        match word.len() {
            2 => pairs(word, out),
            // As `hexdump` and `od -x` print them.
            4 | 8 if word.iter().all(u8::is_ascii_hexdigit) => {
                little_endian.extend(word.rchunks(2).filter_map(|pair| number(pair, 16)));
            }
            _ => {}
        }
    }
    out.append(&mut little_endian);
}

/// As in `[115, 97]`. JavaScript's JSON puts an index before each, as in `{"0":115,"1":97}`.
fn from_numbers(bytes: &[u8], out: &mut Vec<u8>) {
    let mut rest = bytes;
    while let Some(start) = rest.iter().position(u8::is_ascii_digit) {
        let length = rest[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, after) = rest[start..].split_at(length);
        if !ends_an_index(after) {
            out.push(number(digits, 10).unwrap_or(0));
        }
        rest = after;
    }
}

fn ends_an_index(after: &[u8]) -> bool {
    matches!(after, [b'"' | b'\'', b':', ..] | [b'\\', b'"', b':', ..])
}

/// UTF-16 and UTF-32, and lists of characters such as `['s', 'a']`. A string that JavaScript has
/// spread into an object has an index before each, as in `{"0":"s","1":"a"}`.
fn from_spaced(bytes: &[u8], out: &mut Vec<u8>) {
    let is_gap =
        |byte: &u8| matches!(byte, 0 | b' ' | b'\n' | b',' | b':' | b'\'' | b'"' | b'[' | b']');
    let mut end = 0;
    for word in bytes.split(is_gap) {
        end += word.len();
        match word {
            [] => {}
            [b'0'..=b'9', ..] if ends_an_index(&bytes[end..]) => {}
            [only] => out.push(*only),
            _ => out.push(BREAK),
        }
        end += 1;
    }
}
