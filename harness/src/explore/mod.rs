//! Generates cases, has them judged like any scenario, and shrinks those that show a finding.

mod case;
mod discovery;
mod from_suite;
mod login;
mod parts;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, stream};
use hostcheck_reports::{Cause, ScenarioResult, Verdict};
use hostcheck_scenarios::{Check, Rule, Scenario};
use strum::IntoEnumIterator;

pub use self::case::Case;
use self::case::Generator;
pub use self::discovery::{Discovery, scenario_file};
use crate::judge::judge;
use crate::run::{Runner, Ticker};
use crate::trial::Target;

/// How many broken cases are tried again.
const RETRIED: usize = 3;
/// With this many broken cases and no sound one, the adapter itself is broken.
const HOPELESS_AFTER: u64 = 10;

pub struct Options {
    pub seed: u64,
    pub cases: u64,
    pub shrinks: bool,
    pub stops_at_first: bool,
}

#[derive(Default)]
pub struct Exploration {
    pub cases: u64,
    /// How many cases reached each rule.
    pub reached: BTreeMap<Rule, u64>,
    pub discoveries: BTreeMap<Cause, Discovery>,
    /// How many cases did not run to their end, or were not searched whole.
    pub broken: u64,
    /// The first of those that broke a second time too.
    pub breakage: Option<(Case, ScenarioResult)>,
}

struct Explorer<'a> {
    runner: &'a Runner,
    target: &'a Arc<Target>,
    options: &'a Options,
    /// Each case is judged as if it were this scenario's trial.
    stand_in: &'a Scenario,
    generator: Generator,
    exploration: RefCell<Exploration>,
}

/// How one case went, apart from its findings.
struct Tried {
    reached: Vec<Rule>,
    trouble: Option<ScenarioResult>,
}

pub async fn explore(
    runner: &Runner,
    target: &Arc<Target>,
    stand_in: &Scenario,
    options: &Options,
) -> Exploration {
    let generator = Generator::new(&target.hello, options.seed);
    let explorer =
        Explorer { runner, target, options, stand_in, generator, exploration: RefCell::default() };
    let work = async {
        let broken = explorer.survey().await;
        if options.shrinks {
            explorer.shrink_all().await;
        }
        explorer.retry(broken).await;
    };
    tokio::select! {
        () = work => {}
        () = runner.sandbox.interruption.comes() => {}
    }
    explorer.exploration.take()
}

impl Explorer<'_> {
    /// Gives the numbers of the cases that broke.
    async fn survey(&self) -> Vec<u64> {
        let (ticker, mut broken) = (Ticker::counting(self.options.cases, "cases"), Vec::new());
        let all = stream::iter(1..=self.options.cases)
            .map(async |number| (number, self.try_case(number, &self.case(number)).await.0));
        let mut all = std::pin::pin!(all.buffer_unordered(self.runner.jobs));
        while let Some((number, tried)) = all.next().await {
            let exploration = &mut *self.exploration.borrow_mut();
            exploration.cases += 1;
            for rule in Rule::iter() {
                *exploration.reached.entry(rule).or_default() +=
                    u64::from(tried.reached.contains(&rule));
            }
            if tried.trouble.is_some() {
                exploration.broken += 1;
                broken.push(number);
            }
            ticker.advance(format!("{} findings", exploration.discoveries.len()));
            let is_hopeless =
                exploration.broken == exploration.cases && exploration.broken >= HOPELESS_AFTER;
            if is_hopeless || (self.options.stops_at_first && !exploration.discoveries.is_empty()) {
                break;
            }
        }
        broken
    }

    async fn shrink_all(&self) {
        let found = self.exploration.borrow().discoveries.clone();
        let ticker = Ticker::counting(found.len() as u64, "findings shrunk");
        let shrinking = found.into_iter().map(async |(cause, discovery)| {
            let smallest = self.shrink(discovery).await;
            ticker.advance(smallest.finding.requirement.clone());
            self.exploration.borrow_mut().discoveries.insert(cause, smallest);
        });
        join_all(shrinking).await;
    }

    async fn retry(&self, broken: Vec<u64>) {
        for number in broken.into_iter().take(RETRIED) {
            let case = self.case(number);
            if let Some(result) = self.try_case(number, &case).await.0.trouble {
                self.exploration.borrow_mut().breakage = Some((case, result));
                return;
            }
        }
    }

    fn case(&self, number: u64) -> Case {
        Case(self.generator.tree(number).current())
    }

    /// Whatever it is tried for, a new finding joins the list.
    async fn try_case(&self, number: u64, case: &Case) -> (Tried, Vec<Discovery>) {
        let mut trial = case.trial();
        trial.expect.extend(Rule::iter().map(Check::RuleKept));
        let attempts = self.runner.start(trial, self.target).await;
        let conclusion = judge(self.stand_in, &attempts, &[]);

        let mut found = Vec::new();
        for finding in conclusion.findings {
            let discovery = Discovery {
                finding,
                result: conclusion.result.clone(),
                number,
                case: case.clone(),
            };
            let known = &mut self.exploration.borrow_mut().discoveries;
            known.entry(discovery.finding.cause()).or_insert_with(|| discovery.clone());
            found.push(discovery);
        }
        let result = conclusion.result;
        let has_broken = result.verdict == Verdict::Error || !result.unseen.is_empty();
        let reached = Rule::iter()
            .filter(|&rule| attempts.iter().any(|seen| seen.evidence().reaches(rule)))
            .collect();
        (Tried { reached, trouble: has_broken.then_some(result) }, found)
    }
}
