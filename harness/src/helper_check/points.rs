//! What is said about a helper, point by point.

use std::ffi::OsString;

use super::attempt::{Attempt, MAX_OUTPUT_BYTES, MAX_STDERR_BYTES};
use crate::limits;

const WHICH_HOSTS: &str = "Codex and the reference clear a helper's environment, so it will fail \
    there. Claude Code and pi pass theirs on. Have it read a file under HOME. The bridge can also \
    pass a variable on, with --inherit-env.";

/// Its name is the end of a requirement's id, and its message is what a helper must do.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Topic {
    #[strum(message = "End within 10 s.")]
    Time,
    #[strum(message = "Print at most 65,536 bytes.")]
    Size,
    #[strum(message = "Exit with 0.")]
    Exit,
    #[strum(
        message = "Print one JSON object of header names and values, and none that the host owns."
    )]
    Output,
    #[strum(message = "Suit a helper policy: strict, or rotating.")]
    Policy,
    #[strum(message = "Read nothing from stdin.")]
    Stdin,
    #[strum(message = "Keep its values off stderr.")]
    Stderr,
    #[strum(message = "Leave no process running.")]
    Descendants,
    #[strum(message = "Work with only PATH, HOME and a few other variables.")]
    Environment,
}

#[derive(Clone)]
pub struct Point {
    pub topic: Topic,
    pub is_met: bool,
    /// What it did, and what to change.
    pub sentence: String,
}

impl Point {
    pub(super) fn passed(topic: Topic, sentence: impl Into<String>) -> Self {
        Self { topic, is_met: true, sentence: sentence.into() }
    }

    fn failed(topic: Topic, sentence: impl Into<String>) -> Self {
        Self { is_met: false, ..Self::passed(topic, sentence) }
    }

    fn unless(
        topic: Topic,
        fault: Option<impl Into<String>>,
        otherwise: impl Into<String>,
    ) -> Self {
        fault.map_or_else(|| Self::passed(topic, otherwise), |fault| Self::failed(topic, fault))
    }

    pub(super) fn needs_variables(cleared: &Attempt, needed: Option<Vec<OsString>>) -> Self {
        let how = match cleared.status {
            None => "it did not finish".into(),
            Some(status) if !status.success() => format!("it ended with {status}"),
            Some(_) if cleared.works() => "a header is missing, or has lost its value".into(),
            Some(_) => "it printed no usable headers".into(),
        };
        let which = match needed.as_deref() {
            None => "To learn which variables it needs, give --find-variables.".into(),
            Some([]) => {
                "Later it worked without them too, so it may just fail now and then.".into()
            }
            Some(names) => {
                let names: Vec<_> = names.iter().map(|name| name.to_string_lossy()).collect();
                format!("It needs {}.", names.join(", "))
            }
        };
        let sentence = format!(
            "It works with your shell's variables, and without them {how}. {which} {WHICH_HOSTS}"
        );
        Self::failed(Topic::Environment, sentence)
    }
}

impl Attempt {
    /// What cannot be known of a helper that had to be ended, or that failed, is left out.
    pub(super) fn points(&self) -> Vec<Point> {
        let reads = "It reads stdin, where a host gives it nothing. Take its input from a file or an argument.";
        let stdin =
            Point::unless(Topic::Stdin, self.read_stdin.then_some(reads), "It reads no stdin.");
        if self.overflowed() {
            let sentence =
                format!("It printed more than {MAX_OUTPUT_BYTES} bytes. Print the headers alone.");
            return vec![Point::failed(Topic::Size, sentence), stdin];
        }
        // It got a blank line, and with none it may fail in another way.
        if self.read_stdin && !self.works() {
            return vec![stdin];
        }
        let limit = limits::HELPER.as_secs();
        let Some(status) = self.status else {
            let sentence = format!(
                "It was still running after {limit} s, when a host ends it. It must not prompt: sign in beforehand, and cache the token."
            );
            return vec![Point::failed(Topic::Time, sentence), stdin];
        };

        let time = format!("It took {:.2} s of its {limit} s.", self.taken.as_secs_f64());
        let why = match status.code() {
            Some(126) => "From a shell, that means a file which is not executable.",
            Some(127) => "From a shell, that means a command which was not found.",
            _ => "Run it yourself to see why: its stderr is not shown here.",
        };
        let exit = (!status.success())
            .then(|| format!("It ended with {status}, so a host uses none of its output. {why}"));
        let mut points = vec![
            Point::passed(Topic::Time, time),
            Point::unless(Topic::Exit, exit, "It exited with 0."),
        ];
        if status.success() {
            points.extend(self.points_on_output());
        }
        let left = "It left a process running, which a conforming host ends at once. Start any daemon beforehand.";
        let left = self.left_descendants.then_some(left);
        points.extend([
            stdin,
            Point::unless(Topic::Descendants, left, "It left no process running."),
        ]);
        points
    }

    fn points_on_output(&self) -> Vec<Point> {
        let size = format!("It printed {} of at most {MAX_OUTPUT_BYTES} bytes.", self.stdout_bytes);
        let sets = format!("It sets {}.", self.output.shown_names().join(", "));
        let mut points = vec![
            Point::passed(Topic::Size, size),
            Point::unless(Topic::Output, self.output.fault(), sets),
        ];
        if self.output.is_accepted() {
            let policies = match self.output.suits_strict_policy() {
                true => "Both helper policies accept it, strict and rotating.",
                false => {
                    "Only the rotating policy accepts it, since it sets Authorization. A strict host refuses it, and the bridge needs --policy rotating."
                }
            };
            let repeated = self.output.repeated_in(&self.stderr).map(|name| {
                format!("It repeats the value of {name} on stderr, which some hosts log. Remove that line, and any `set -x`.")
            });
            let flooded = (self.stderr.len() > MAX_STDERR_BYTES).then(|| {
                format!(
                    "It wrote more than {} MiB to stderr, too much to search. Log less.",
                    MAX_STDERR_BYTES >> 20
                )
            });
            points.push(Point::passed(Topic::Policy, policies));
            points.push(Point::unless(
                Topic::Stderr,
                repeated.or(flooded),
                "No value is on its stderr.",
            ));
        }
        points
    }
}
