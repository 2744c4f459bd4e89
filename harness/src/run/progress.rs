//! Progress on stderr: a bar on a terminal, and a line for each tenth elsewhere.

use std::cell::RefCell;
use std::collections::BTreeSet;

use hostcheck_reports::{Cause, Finding, visible};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::sandbox::say;

const PLAIN_LINES: u64 = 10;

pub struct Ticker {
    bar: ProgressBar,
    total: u64,
    unit: &'static str,
    /// The causes that have been told, if findings are.
    told: Option<RefCell<BTreeSet<Cause>>>,
}

impl Ticker {
    pub fn counting(total: u64, unit: &'static str) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(total).with_style(style.expect("the template is valid"));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), total, unit, told: None }
    }

    pub fn silent() -> Self {
        Self { bar: ProgressBar::hidden(), total: 0, unit: "", told: None }
    }

    /// A short run's report comes soon enough.
    pub fn telling_findings(self) -> Self {
        Self { told: (self.total > PLAIN_LINES).then(RefCell::default), ..self }
    }

    pub fn tell(&self, finding: &Finding) {
        if self.told.as_ref().is_some_and(|told| told.borrow_mut().insert(finding.cause())) {
            self.say(&visible(&format!("Found in {}: {}", finding.example, finding.did)));
        }
    }

    pub fn say(&self, text: &str) {
        self.bar.suspend(|| say(text));
    }

    pub fn advance(&self, message: String) {
        self.bar.set_message(message);
        self.bar.inc(1);
        let (done, total) = (self.bar.position(), self.total);
        let stride = total.div_ceil(PLAIN_LINES).max(PLAIN_LINES);
        if self.bar.is_hidden() && done <= total && done.is_multiple_of(stride) {
            say(format_args!("{done}/{total} {}", self.unit));
        }
    }
}
