//! The programs that a host starts: their command lines and their environments.

use std::collections::HashSet;

use super::places::without_random_parts;
use super::{Channel, Recording};

const MAX_COMMANDS: usize = 64;

/// A program that a process asks to start.
pub struct Start {
    pub name: String,
    pub arguments: Vec<Vec<u8>>,
    /// Each as `NAME=value`.
    pub environment: Vec<Vec<u8>>,
    pub is_by_adapter: bool,
}

pub struct Programs {
    /// The adapter's process.
    pub adapter: Option<u32>,
    /// The adapter's environment, which any program may inherit as it is.
    inherited: HashSet<Vec<u8>>,
    /// Every argument so far, to tell what a process has written over its own.
    arguments: HashSet<Vec<u8>>,
    commands: Vec<Vec<String>>,
    mock_addresses: Vec<String>,
    recording: Recording,
}

impl Programs {
    pub fn new(mock_addresses: Vec<String>, recording: Recording) -> Self {
        let (adapter, inherited, arguments, commands) = Default::default();
        Self { adapter, inherited, arguments, commands, mock_addresses, recording }
    }

    pub fn note_adapter(&mut self, process: u32, environment: &[Vec<u8>]) {
        (self.adapter, self.inherited) = (Some(process), environment.iter().cloned().collect());
    }

    pub fn note_start(&mut self, Start { name, arguments, environment, is_by_adapter }: Start) {
        let program = without_random_parts(&name);
        let line = self.record(Channel::CommandLine { program: program.clone() }, &arguments);
        // A mock that is a process reports its own environment, for which other rules hold.
        if !self.mock_addresses.iter().any(|address| line.contains(address)) {
            let mut added = environment;
            added.retain(|variable| !self.inherited.contains(variable));
            self.record(Channel::Environment { program }, &added);
            if is_by_adapter && self.commands.len() < MAX_COMMANDS {
                let words = added.iter().chain(&arguments);
                self.commands
                    .push(words.map(|word| String::from_utf8_lossy(word).into()).collect());
            }
        }
        if !self.recording.has_failed() {
            self.arguments.extend(arguments);
        }
    }

    /// A process can change what the list of processes shows for it.
    pub fn note_title(&mut self, name: &str, mut words: Vec<Vec<u8>>) {
        words.retain(|word| !word.is_empty() && self.arguments.insert(word.clone()));
        self.record(Channel::CommandLine { program: without_random_parts(name) }, &words);
    }

    fn record(&self, to: Channel, words: &[Vec<u8>]) -> String {
        let mut line = words.join(&b' ');
        if !line.is_empty() {
            line.push(b'\n');
            self.recording.append(self.recording.stream_to(to), &line);
        }
        String::from_utf8_lossy(&line).into_owned()
    }

    pub fn take_commands(&mut self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.commands)
    }
}
