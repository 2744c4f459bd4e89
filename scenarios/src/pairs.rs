//! A small, fixed set of scenarios in which every two values of the axes meet.

use std::collections::BTreeSet;
use std::sync::Arc;

use hostcheck_protocol::current::Hello;

use crate::axes::{AxisValue, Combination};
use crate::{Check, Requirement, Rule, Scenario};

pub(crate) const REQUIREMENT: &str = "oauth.kept";

/// The lower value comes first.
type Pair = (AxisValue, AxisValue);

impl Scenario {
    pub(crate) fn of_all_pairs(requirement: &Arc<Requirement>) -> Vec<Self> {
        let mut scenarios = Vec::new();
        for (number, case) in (1..).zip(covering_set()) {
            let id = format!("{REQUIREMENT}/pairs-{number:02}");
            scenarios.push(Self::of_combination(id, requirement, case.into_iter().collect()));
        }
        scenarios
    }

    pub fn of_combination(
        id: String,
        requirement: &Arc<Requirement>,
        combination: Combination,
    ) -> Self {
        let (mut trial, mut control) = (combination.trial(), Combination::default().trial());
        trial.expect = vec![Check::RuleKept(Rule::LoginLasts), Check::LoginWorks(true)];
        control.steps.truncate(3);
        control.expect = vec![Check::ToolCalled(1)];
        let why = format!(
            "Features that each work may fail together. This is {}.",
            combination.describe()
        );
        let keys = toml::to_string(&combination.keys()).unwrap_or_default();
        Self {
            id,
            requirement: requirement.clone(),
            why,
            did: None,
            replays: Vec::new(),
            source: format!("# Generated from the axes of a login.\n{keys}").into(),
            trial,
            control: Some(control),
            combination: Some(combination),
            defect: None,
        }
    }

    /// A generated case, with the plain value for each that the adapter cannot drive. So the
    /// other values still meet.
    pub(crate) fn with_drivable_values(&self, hello: &Hello) -> Option<Self> {
        let fitting = self.combination.as_ref()?.values().filter(|value| value.fits(hello));
        Some(Self::of_combination(self.id.clone(), &self.requirement, fitting.collect()))
    }
}

/// Greedy: each case begins with a pair that has not met, and takes the values that add the most others.
fn covering_set() -> Vec<Vec<AxisValue>> {
    let mut cases = Vec::<Vec<AxisValue>>::new();
    for edition in BTreeSet::from_iter(AxisValue::all().map(|value| value.row().since)) {
        let values = Vec::from_iter(AxisValue::all().filter(|value| value.row().since <= edition));
        let mut open = pairs_among(&values);
        for case in &cases {
            open = &open - &met_in(case);
        }
        // A value that may be refused helps no other pair, so its cases come first and are kept apart.
        while let Some(&(one, other)) =
            open.iter().max_by_key(|pair| (refusable(&[pair.0, pair.1]), std::cmp::Reverse(**pair)))
        {
            let case = fill(vec![one, other], &values, &open);
            open = &open - &met_in(&case);
            cases.push(case);
        }
    }
    cases
}

fn fill(mut case: Vec<AxisValue>, values: &[AxisValue], open: &BTreeSet<Pair>) -> Vec<AxisValue> {
    let is_refusable = refusable(&case) > 0;
    for axis in values.chunk_by(|a, b| a.row().axis == b.row().axis) {
        let fits = |value: &&AxisValue| {
            !value.row().may_be_refused && case.iter().all(|chosen| chosen.can_meet(**value))
        };
        let gain = |value: &&AxisValue| {
            let partners =
                case.iter().filter(|chosen| !is_refusable || chosen.row().may_be_refused);
            partners
                .filter(|&&chosen| open.contains(&(chosen.min(**value), chosen.max(**value))))
                .count()
        };
        // Of equals, the first is the plainest.
        case.extend(axis.iter().filter(fits).rev().max_by_key(gain));
    }
    case
}

fn refusable(values: &[AxisValue]) -> usize {
    values.iter().filter(|value| value.row().may_be_refused).count()
}

fn pairs_among(values: &[AxisValue]) -> BTreeSet<Pair> {
    let mut pairs = BTreeSet::new();
    for &one in values {
        pairs.extend(
            values
                .iter()
                .filter(|&&other| one < other && one.can_meet(other))
                .map(|&other| (one, other)),
        );
    }
    pairs
}

/// A pair counts only if no other value of the case may make a host refuse it.
fn met_in(case: &[AxisValue]) -> BTreeSet<Pair> {
    let mut pairs = pairs_among(case);
    pairs.retain(|&(one, other)| refusable(&[one, other]) == refusable(case));
    pairs
}

#[test]
fn every_pair_meets_in_a_case_whose_values_all_can() {
    let (cases, values) = (covering_set(), Vec::from_iter(AxisValue::all()));
    assert_eq!(
        BTreeSet::from_iter(cases.iter().flat_map(|case| met_in(case))),
        pairs_among(&values)
    );
    for case in &cases {
        assert_eq!(pairs_among(case).len(), case.len() * (case.len() - 1) / 2);
    }
}

/// Baselines name these cases. If this fails, give the new value a higher `since`.
#[test]
fn each_case_keeps_its_number() {
    let named = |case: Vec<AxisValue>| {
        let values = Combination::from_iter(case);
        Vec::from_iter(values.values().map(|value| value.row().name.as_str())).join(" ") + "\n"
    };
    let all = String::from_iter(covering_set().into_iter().map(named));
    assert!(all.starts_with(include_str!("../tests/pairs.txt")), "{all}");
}
