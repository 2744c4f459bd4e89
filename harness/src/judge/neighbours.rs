//! Keeps the other trials of a shared launch out of one trial's evidence.

use std::ops::Range;
use std::sync::Arc;

use hostcheck_protocol::current::Operation;
use hostcheck_search::Search;

use super::Values;

#[derive(Clone)]
pub struct Neighbours {
    /// Finds the secrets of every trial of the launch, this one's too.
    pub secrets: Arc<Search>,
    /// The names and ports of the other trials' servers.
    pub words: Vec<String>,
    pub own_words: Vec<String>,
}

/// The answer to any other operation is about all the trials of a launch.
pub fn is_for_one_server(operation: Operation) -> bool {
    matches!(
        operation,
        Operation::Call
            | Operation::LogIn
            | Operation::Refresh
            | Operation::LogOut
            | Operation::RemoveServer
    )
}

fn places_of(words: &[String], line: &str) -> Vec<Range<usize>> {
    let (mut places, mut start) = (Vec::new(), 0);
    for piece in line.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
        places.extend(words.iter().any(|known| known == word).then(|| start..start + word.len()));
        start += piece.len();
    }
    places
}

impl Values {
    /// Those of the host's `lines` that are about this trial. A line about several is cut to its part.
    pub fn own_lines(&self, lines: &[impl AsRef<str>]) -> Vec<String> {
        lines.iter().filter_map(|line| self.own_part_of(line.as_ref())).collect()
    }

    fn own_part_of(&self, line: &str) -> Option<String> {
        let Some(neighbours) = &self.neighbours else { return Some(line.into()) };
        let own_secrets =
            Vec::from_iter(self.search.places(line).into_iter().map(|(_, place)| place));
        let own_words = places_of(&neighbours.own_words, line);
        let Some(own) = own_secrets.first().or(own_words.first()) else {
            return self.holds_secret(line).then(|| line.into());
        };
        let mut foreign = places_of(&neighbours.words, line);
        let secrets = neighbours.secrets.places(line).into_iter().map(|(_, place)| place);
        foreign.extend(secrets.filter(|place| !own_secrets.contains(place)));
        let start = foreign.iter().map(|place| place.end).filter(|&end| end <= own.start).max();
        let end = foreign.iter().map(|place| place.start).filter(|&start| start >= own.end).min();
        let dots = |cut: Option<usize>| if cut.is_some() { "…" } else { "" };
        Some(format!(
            "{}{}{}",
            dots(start),
            &line[start.unwrap_or(0)..end.unwrap_or(line.len())],
            dots(end)
        ))
    }
}

#[test]
fn only_what_names_this_trial_is_kept() {
    let mut values = Values::for_trial(&Default::default(), &[]);
    let (words, own_words) =
        (vec!["s22".into(), "40022".into()], vec!["s21".into(), "40021".into()]);
    values.neighbours = Some(Neighbours { secrets: values.search.clone(), words, own_words });
    let lines =
        ["s22 failed", "  at connect", "127.0.0.1:40021 failed", "s22: 500, s21: 401, 40022: 500"];
    assert_eq!(values.own_lines(&lines), ["127.0.0.1:40021 failed", "…: 500, s21: 401, …"]);
}
