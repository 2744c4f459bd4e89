//! Generates cases, judges them by the rules that hold for any host, and shrinks one that fails.

mod case;
mod finding;
mod parts;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, stream};
use hostcheck_reports::current::clip;
use hostcheck_scenarios::current::Rule;
use strum::IntoEnumIterator;

pub use self::case::Case;
use self::case::Generator;
use self::finding::Kind;
pub use self::finding::{Finding, scenario_file};
use crate::judge::{Breach, Observation, Trouble};
use crate::run::{Runner, Ticker};
use crate::trial::Target;

/// How many cases are kept for each kind, in case the first does not show it again.
const CANDIDATES: usize = 3;
/// With this many broken cases and no sound one, the adapter itself is broken.
const HOPELESS_AFTER: u64 = 10;
const MAX_CAUSE_BYTES: usize = 400;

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
    pub findings: Vec<Finding>,
    /// What was seen once and not again: the requirement, and the first case's number.
    pub unconfirmed: Vec<(&'static str, u64)>,
    /// How many cases did not run to their end.
    pub broken: u64,
    /// The first of those that broke a second time too, with the cause.
    pub breakage: Option<(Case, String)>,
}

struct Explorer<'a> {
    runner: &'a Runner,
    target: &'a Arc<Target>,
    options: &'a Options,
    generator: Generator,
}

/// The numbers of the cases that call for a second look.
#[derive(Default)]
struct Suspects {
    breaching: BTreeMap<Kind, Vec<u64>>,
    broken: Vec<u64>,
}

pub async fn explore(runner: &Runner, target: &Arc<Target>, options: &Options) -> Exploration {
    let explorer = Explorer {
        runner,
        target,
        options,
        generator: Generator::new(&target.hello, options.seed),
    };
    let mut exploration = Exploration::default();
    let work = async {
        let suspects = explorer.survey(&mut exploration).await;
        explorer.look_again(suspects, &mut exploration).await;
    };
    tokio::select! {
        () = work => {}
        () = runner.surroundings.interruption.comes() => {}
    }
    exploration
}

/// What did not happen is no breach in a trial that was cut short.
fn breaches_in(observation: &Observation) -> Vec<(Kind, Breach)> {
    let counts = |rule: &Rule| match observation.trouble {
        None => true,
        Some(Trouble::Adapter(_)) => *rule != Rule::NoProcessLeft,
        Some(Trouble::Machine(_)) => false,
    };
    let of_rule = |rule| {
        observation
            .evidence()
            .breaches(rule)
            .into_iter()
            .map(move |one| (Kind::of(rule, &one), one))
    };
    Rule::iter().filter(counts).flat_map(of_rule).collect()
}

impl Explorer<'_> {
    async fn survey(&self, exploration: &mut Exploration) -> Suspects {
        let (ticker, mut suspects) =
            (Ticker::counting(self.options.cases, "cases"), Suspects::default());
        let tried = stream::iter(1..=self.options.cases)
            .map(async |number| (number, self.try_number(number).await));
        let mut tried = std::pin::pin!(tried.buffer_unordered(self.runner.jobs));
        while let Some((number, observation)) = tried.next().await {
            exploration.cases += 1;
            for rule in Rule::iter() {
                *exploration.reached.entry(rule).or_default() +=
                    u64::from(observation.evidence().reaches(rule));
            }
            for (kind, _) in breaches_in(&observation) {
                remember(suspects.breaching.entry(kind).or_default(), number);
            }
            if observation.trouble.is_some() {
                exploration.broken += 1;
                remember(&mut suspects.broken, number);
            }
            ticker.advance(format!("{} suspected findings", suspects.breaching.len()));
            let is_hopeless =
                exploration.broken == exploration.cases && exploration.broken >= HOPELESS_AFTER;
            if is_hopeless || (self.options.stops_at_first && !suspects.breaching.is_empty()) {
                break;
            }
        }
        suspects
    }

    async fn look_again(&self, suspects: Suspects, exploration: &mut Exploration) {
        let ticker =
            Ticker::counting(suspects.breaching.len() as u64, "suspected findings looked into");
        let confirmations = suspects.breaching.iter().map(async |(&kind, numbers)| {
            let mut confirmed = Err((kind.requirement, numbers[0]));
            for &number in numbers {
                if let Some(finding) = self.confirm(kind, number).await {
                    confirmed = Ok(finding);
                    break;
                }
            }
            ticker.advance(kind.requirement.into());
            confirmed
        });
        for confirmation in join_all(confirmations).await {
            match confirmation {
                Ok(finding) => exploration.findings.push(finding),
                Err(suspicion) => exploration.unconfirmed.push(suspicion),
            }
        }
        for number in suspects.broken {
            let Observation { trouble, values, .. } = self.try_number(number).await;
            if let Some(trouble) = trouble {
                let cause = clip(&values.mask(&trouble.to_string()), MAX_CAUSE_BYTES);
                exploration.breakage = Some((Case(self.generator.tree(number).current()), cause));
                break;
            }
        }
    }

    async fn try_number(&self, number: u64) -> Observation {
        let case = Case(self.generator.tree(number).current());
        self.try_case(&case).await
    }

    async fn try_case(&self, case: &Case) -> Observation {
        let mut trial = case.trial();
        // So that the trial gives the host its time to end processes, and leaves one that has failed.
        trial.expect.extend(Rule::iter().map(hostcheck_scenarios::current::Check::RuleKept));
        self.runner.start_once(trial, self.target).await
    }
}

fn remember(numbers: &mut Vec<u64>, number: u64) {
    if numbers.len() < CANDIDATES && !numbers.contains(&number) {
        numbers.push(number);
    }
}
