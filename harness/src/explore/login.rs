//! Cases about a login: any mix of the axes' values, with more events than a generated pair has.

use std::collections::BTreeMap;

use hostcheck_mocks::current::IssuerFault;
use hostcheck_protocol::current::Hello;
use hostcheck_scenarios::{AxisValue, Combination};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::parts::{Part, sometimes, weighted};

const MOST_FURTHER_EVENTS: usize = 3;

pub fn login_case(hello: &Hello) -> Part {
    let values = Vec::from_iter(AxisValue::all().filter(|value| value.fits(hello)));
    let axes = values.chunk_by(|a, b| a.row().axis == b.row().axis);
    let one_of_each = Vec::from_iter(axes.map(|axis| select(axis.to_vec())));
    let events = Vec::from_iter(values.iter().copied().filter(|value| !value.steps().is_empty()));
    let all = (one_of_each, vec(select(events), 0..=MOST_FURTHER_EVENTS), sometimes(40, lie()));
    all.prop_map(|(drawn, events, lie)| assemble(drawn, &events, lie)).boxed()
}

fn assemble(drawn: Vec<AxisValue>, events: &[AxisValue], lie: Value) -> Value {
    let mut chosen = Vec::<AxisValue>::new();
    for value in drawn {
        // A lie to one of two servers would also reach the other.
        let has_room = lie.is_null()
            || Combination::from_iter([value]).keys()["own"]["s2"]["server"].is_null();
        if has_room && chosen.iter().all(|other| other.can_meet(value)) {
            chosen.push(value);
        }
    }
    let fits = |event: &&AxisValue| {
        chosen.iter().all(|value| value.row().axis == event.row().axis || value.can_meet(**event))
    };
    let mut case = Combination::from_iter(chosen.iter().copied()).keys();
    let mut steps = case["steps"].as_array().cloned().unwrap_or_default();
    steps.extend(events.iter().filter(fits).flat_map(|event| event.steps()).cloned());
    steps.push("shutdown".into());
    case["steps"] = steps.into();
    if !lie.is_null() {
        case["own"]["s1"]["server"]["oauth"]["fault"] = lie;
    }
    case
}

/// Each rule is tested equally often, however many lies it has.
fn lie() -> Part {
    let mut by_rule = BTreeMap::<_, Vec<Value>>::new();
    for fault in IssuerFault::all() {
        by_rule.entry(fault.lie().rule.clone()).or_default().push(json!(fault));
    }
    weighted(by_rule.into_values().map(|lies| (1, select(lies).boxed())))
}
