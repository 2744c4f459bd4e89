//! All that happened in a trial, in order, for someone who is debugging it.

use hostcheck_mocks::current::{Event, HttpRequest};
use hostcheck_reports::{Moment, clip_middle, moment_line, visible};

use super::Observation;
use super::timeline::arrow;

const MAX_LINE_BYTES: usize = 2000;

#[derive(Clone)]
pub struct AdapterLine {
    pub at_ms: u64,
    pub is_reply: bool,
    pub text: String,
}

impl Observation {
    /// Secrets are masked, as in a report.
    pub fn transcript(&self) -> Vec<String> {
        let mut steps: Vec<(u64, Vec<String>)> = Vec::new();
        for AdapterLine { at_ms, is_reply, text } in &self.adapter_lines {
            let way = if *is_reply { "adapter → hostcheck" } else { "hostcheck → adapter" };
            steps.push((*at_ms, vec![format!("{at_ms} ms, {way}: {text}")]));
        }
        for entry in &self.entries {
            let is_told = matches!(entry.event, Event::Asked { .. } | Event::Answered { .. });
            let Some((from, to, label)) = arrow(&entry.event, self).filter(|_| !is_told) else {
                continue;
            };
            let moment = Moment::new(entry.at_ms, from, to, label);
            let mut lines = vec![moment_line(&moment)];
            if let Event::Request(request) = &entry.event {
                lines.extend(contents_of(request));
            }
            steps.push((entry.at_ms, lines));
        }
        steps.sort_by_key(|(at_ms, _)| *at_ms);
        let stderr = self.stderr.iter().map(|line| format!("stderr: {line}"));
        let lines = steps.into_iter().flat_map(|(_, lines)| lines).chain(stderr);
        lines.map(|line| visible(&clip_middle(&self.values.mask(&line), MAX_LINE_BYTES))).collect()
    }
}

fn contents_of(request: &HttpRequest) -> impl Iterator<Item = String> {
    let headers = request.headers.iter().map(|(name, value)| format!("    | {name}: {value}"));
    headers.chain((!request.body.is_empty()).then(|| format!("    | {}", request.body)))
}
