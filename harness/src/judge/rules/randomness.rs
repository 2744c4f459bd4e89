//! Whether a login's `state` and verifier can be guessed from what an onlooker has seen.

use std::collections::HashMap;

use base64::prelude::*;
use hostcheck_mocks::current::{RequestKind, challenge_of};
use sha2::{Digest, Sha256};

use crate::judge::Evidence;
use crate::judge::judgement::Violation;

/// More than a clock in nanoseconds gains in a trial, and far below the 128 of RFC 6749 10.10.
const FEWEST_BITS: f64 = 44.0;

const USED_TWICE: &str = "It used one PKCE verifier for two logins.";

impl Evidence<'_> {
    /// One login may be visited twice, and has one challenge.
    pub(super) fn guessable_states(&self) -> Vec<Violation> {
        const DID: &str = "It used a `state` that repeats an earlier one, or differs from it too little to stop a guess.";
        let (mut earlier, mut violations) = (Vec::<(String, _)>::new(), Vec::new());
        for (index, page) in self.issuer_requests(RequestKind::OauthAuthorization) {
            let Some(state) = page.parameter("state") else { continue };
            let challenge = page.parameter("code_challenge");
            let mut of_other_logins = earlier.iter().filter(|(_, other)| *other != challenge);
            if of_other_logins.any(|(known, _)| is_guessable(&state, known)) {
                violations.push(Violation::of_rule(index, "oauth.state", DID));
            }
            earlier.push((state, challenge));
        }
        violations
    }

    /// A login that was denied shows no verifier. Another `state` makes it another login.
    pub(super) fn repeated_challenges(&self) -> Vec<Violation> {
        let (mut states, mut violations) = (HashMap::new(), Vec::new());
        for (index, page) in self.issuer_requests(RequestKind::OauthAuthorization) {
            let Some(challenge) = page.parameter("code_challenge") else { continue };
            let state = page.parameter("state");
            if *states.entry(challenge).or_insert(state.clone()) != state {
                violations.push(Violation::of_rule(index, "oauth.pkce", USED_TWICE));
            }
        }
        violations
    }

    pub(super) fn guessable_verifiers(&self) -> Vec<Violation> {
        let pages = self.issuer_requests(RequestKind::OauthAuthorization);
        let (mut earlier, mut violations) = (Vec::<String>::new(), Vec::new());
        for (index, request) in self.issuer_requests(RequestKind::OauthToken) {
            let verifier = request.parameter("code_verifier");
            let Some(verifier) = verifier.filter(|_| request.status == Some(200)) else { continue };
            let challenge = Some(challenge_of(&verifier));
            let page = pages.iter().find(|(_, page)| page.parameter("code_challenge") == challenge);
            let state = page.and_then(|(_, page)| page.parameter("state"));
            let did = if earlier.contains(&verifier) {
                Some(USED_TWICE)
            } else if earlier.iter().any(|known| is_guessable(&verifier, known)) {
                Some("It used a PKCE verifier that can be guessed from an earlier one.")
            } else if state.is_some_and(|state| is_made_from(&verifier, &state)) {
                Some("It made its PKCE verifier from the `state`, which goes through the browser.")
            } else {
                None
            };
            violations.extend(did.map(|did| Violation::of_rule(index, "oauth.pkce", did)));
            earlier.push(verifier);
        }
        violations
    }
}

/// Whether it is the state's SHA-256, the state in another encoding, or the state with only padding beside it.
fn is_made_from(verifier: &str, state: &str) -> bool {
    let mut known = readings_of(state);
    known.extend(known.clone().iter().map(|bytes| Sha256::digest(bytes).to_vec()));
    let mut rest = Vec::from(verifier.replace(state, ""));
    rest.dedup();
    let is_padded = !state.is_empty() && (rest.len() as f64) * 64_f64.log2() < FEWEST_BITS;
    is_padded || readings_of(verifier).iter().any(|bytes| known.contains(bytes))
}

/// The bytes that `text` may stand for.
fn readings_of(text: &str) -> Vec<Vec<u8>> {
    let mut readings = vec![Vec::from(text)];
    readings.extend(hex::decode(text));
    readings.extend(BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')));
    readings
}

/// A text in base64 or hex is longer, and no harder to guess.
fn is_guessable(value: &str, known: &str) -> bool {
    let texts_in = |encoded| {
        let is_text = |bytes: &Vec<u8>| bytes.iter().all(|byte| (b' '..=b'~').contains(byte));
        Vec::from_iter(readings_of(encoded).into_iter().filter(is_text))
    };
    let mut pairs = texts_in(value).into_iter().zip(texts_in(known));
    pairs.any(|(new, known)| bits_to_guess(&new, &known) < FEWEST_BITS)
}

/// The most that chance can have put into `new`, beside the start and the end that it shares with `known`.
fn bits_to_guess(mut new: &[u8], mut known: &[u8]) -> f64 {
    while !new.is_empty() && new.first() == known.first() {
        (new, known) = (&new[1..], &known[1..]);
    }
    while !new.is_empty() && new.last() == known.last() {
        (new, known) = (&new[..new.len() - 1], &known[..known.len() - 1]);
    }
    // Both count, since one random text may hold only digits by chance.
    let both = [new, known].concat();
    let alphabet: f64 = if both.iter().all(|byte| b"0123456789.:-".contains(byte)) {
        10.0
    } else if both.iter().all(u8::is_ascii_hexdigit) {
        16.0
    } else {
        64.0
    };
    new.len() as f64 * alphabet.log2()
}

#[cfg(test)]
#[rstest::rstest]
#[case("same", "same", true)]
#[case("9", "10", true)]
#[case("1798923999123456789", "1798924031987654321", true)]
#[case("tools-1798923999.123456", "tools-1798924003.654321", true)]
#[case("2027-01-02T20:59:58.123Z", "2027-01-02T21:00:03.456Z", true)]
#[case("myfq3k1c", "myfq3m9x", true)]
#[case("eyJ0IjoxNzk4OTIzOTk5fQ", "eyJ0IjoxNzk4OTI0MDMxfQ", true)]
#[case("MTc5ODkyMzk5OTEyMzQ1Njc4OQ", "MTc5ODkyNDAzMTk4NzY1NDMyMQ", true)]
#[case("4fzyo82mvyq", "k1x9w3jd7ua", false)]
#[case("0.8444218515250481", "0.7579544029403025", false)]
#[case("01a2d7f3-1c40-7b1e-9c55-0e6f3a8d21b4", "01a2d7f3-2d91-7f03-a4c2-77b9e05c6d18", false)]
#[case("1798923999.Zk3vQp0sXw7LmB2a", "1798924031.r8TnY5cHe1UgJo6d", false)]
fn a_state_from_a_clock_or_a_counter_can_be_guessed(
    #[case] known: &str,
    #[case] state: &str,
    #[case] expected: bool,
) {
    assert_eq!(is_guessable(state, known), expected);
}

#[cfg(test)]
#[rstest::rstest]
#[case("ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0", "abc", true)]
#[case("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", "abc", true)]
#[case(
    "ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0",
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    true
)]
#[case("YWJjZGVmZ2hpamtsbW5vcHFyc3R1dnd4eXowMTIzNDU", "abcdefghijklmnopqrstuvwxyz012345", true)]
#[case("Zk3vQp0sXw7LmB2ar8TnY5.Zk3vQp0sXw7LmB2ar8TnY5", "Zk3vQp0sXw7LmB2ar8TnY5", true)]
#[case("Zk3vQp0sXw7LmB2ar8TnY5000000000000000000000", "Zk3vQp0sXw7LmB2ar8TnY5", true)]
#[case("Zk3vQp0sXw7LmB2ar8TnY5cHe1UgJo6d4fzyo82mvyq", "Zk3vQp0sXw7LmB2ar8TnY5", false)]
#[case("Zk3vQp0sXw7LmB2ar8TnY5cHe1UgJo6d4fzyo82mvyq", "abc", false)]
fn a_verifier_needs_chance_of_its_own(
    #[case] verifier: &str,
    #[case] state: &str,
    #[case] is_made_from_it: bool,
) {
    assert_eq!(is_made_from(verifier, state), is_made_from_it);
}
