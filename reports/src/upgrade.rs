//! The door for earlier formats. Nothing behind it knows of them.

use std::collections::BTreeMap;

use hostcheck_protocol::current::{HelperForm, Profile};
use hostcheck_scenarios::{Suite, ids_of_edition};
use serde::Deserialize;
use toml::Spanned;

use crate::{
    Baseline, Coverage, Entry, Finding, Harm, RequirementInfo, Run, ScenarioResult, Sealing,
    Severity, Verdict, WayOut, requirement_of,
};

/// A leak was listed like a scenario, as `REQUIREMENT/watch:WAY`.
fn way_out_in(id: &str) -> Option<WayOut> {
    id.split_once("/watch:")?.1.parse().ok()
}

/// Format 1 has neither findings nor coverage.
pub(crate) fn record(run: &mut Run) -> anyhow::Result<()> {
    let failed = run.scenarios.iter().filter(|result| result.verdict == Verdict::Fail);
    failed.flat_map(findings_of).for_each(|finding| finding.add_to(&mut run.findings));
    run.scenarios.retain(|result| way_out_in(&result.id).is_none());
    run.settle();

    let suite = Suite::built_in()?;
    for info in &mut run.catalogue {
        let known = suite.requirements.iter().find(|known| known.id == info.id);
        let holder = info.profiles.first().and_then(|name| name.parse::<Profile>().ok());
        info.profile = holder.or(known.map(|known| known.profile));
        if let Some(known) = known {
            let RequirementInfo { profile, impact, must, reason, scenarios, profiles, .. } =
                info.clone();
            *info = RequirementInfo {
                profile,
                impact,
                must,
                reason,
                scenarios,
                ..RequirementInfo::of(known, profiles)
            };
        }
    }
    for id in ids_of_edition(run.edition.unwrap_or(1)) {
        let info = run.info(requirement_of(id));
        let ran = run.scenarios.iter().filter(|one| one.requirement == requirement_of(id)).count();
        let has_rest = info.is_none_or(|info| ran == 0 || ran < info.scenarios);
        let row = if has_rest { Coverage::NotChosen } else { Coverage::DoesNotApply };
        run.coverage.entry(id.into()).or_insert(row);
    }
    if run.host.own_forms.iter().any(|form| form.starts_with("A helper prints one value")) {
        run.host.helper_prints = HelperForm::Value;
    }
    (run.format, run.is_upgraded) = (crate::FORMAT, true);
    Ok(())
}

/// A scenario that looks for a shown secret names each way out in its timeline.
fn findings_of(result: &ScenarioResult) -> Vec<Finding> {
    let whole = finding_of(result);
    let looks_for_shown =
        ["static.hidden", "observability.values-hidden"].contains(&&*whole.requirement);
    let mut by_way = Vec::new();
    for way in [WayOut::Stderr, WayOut::File, WayOut::Reply, WayOut::CommandLine, WayOut::Model] {
        let words = strum::EnumMessage::get_message(&way).unwrap_or_default();
        let mut told = result.timeline.iter().map(|moment| &moment.label).chain([&whole.seen]);
        if looks_for_shown && whole.way_out.is_none() && told.any(|text| text.contains(words)) {
            // The check keeps it apart from what the watch saw elsewhere, with evidence of its own.
            by_way.push(Finding {
                way_out: Some(way),
                place: None,
                check: Some("*".into()),
                ..whole.clone()
            });
        }
    }
    if by_way.is_empty() { vec![whole] } else { by_way }
}

fn finding_of(result: &ScenarioResult) -> Finding {
    let way_out = way_out_in(&result.id);
    let seen_in =
        if way_out.is_some() { &result.seen_in[..] } else { std::slice::from_ref(&result.id) };
    Finding {
        requirement: result.requirement.clone(),
        // Who could see the secret was not recorded.
        severity: match result.harm {
            Some(Harm::SecretShown) => Severity::High,
            harm => Severity::of_harm(harm),
        },
        way_out,
        // With nothing else to tell two causes apart, the sentence does.
        place: way_out.is_none().then(|| result.did.clone()).flatten(),
        harm: result.harm,
        did: result.sentence().into(),
        scenarios: seen_in.iter().cloned().collect(),
        fails: seen_in.iter().filter(|id| **id == result.id).cloned().collect(),
        example: seen_in.first().unwrap_or(&result.id).clone(),
        seen: result.cause.clone().unwrap_or_default(),
        timeline: result.timeline.clone(),
        stderr: result.stderr.clone(),
        rerun: result.rerun.clone(),
        accepted: result.accepted.clone(),
        ..Finding::default()
    }
}

/// Formats 1 and 2, which list a verdict for each scenario. Format 1 has no host, edition or profiles.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct VerdictBaseline {
    format: u32,
    host: Option<String>,
    edition: Option<std::num::NonZeroU32>,
    sealing: Option<Sealing>,
    #[serde(default)]
    profiles: Vec<String>,
    #[serde(default)]
    own_limits: Vec<String>,
    #[serde(default)]
    revisions: Vec<String>,
    #[serde(default)]
    scenarios: BTreeMap<String, Spanned<Listed>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    verdict: Verdict,
    reason: String,
}

/// These scenarios could fail with a leak or without one. Unless the reason is still hostcheck's own
/// sentence on a leak, nothing says that one was accepted.
fn may_be_no_leak(id: &str, reason: &str) -> bool {
    let two_sided =
        [".origin/oauth-server-", "/checked-at-each-hop", "observability.audit/survives-restart"];
    let on_a_leak = ["It sent a", "It put ", "expected: no request to another origin"];
    two_sided.iter().any(|part| id.contains(part))
        && !on_a_leak.iter().any(|start| reason.starts_with(start))
}

impl VerdictBaseline {
    /// Also gives the place in the file at which each entry begins.
    pub fn upgrade(self) -> (Baseline, Vec<usize>) {
        let Self { format, host, edition, sealing, profiles, own_limits, revisions, scenarios } =
            self;
        let mut baseline = Baseline {
            format,
            host,
            sealing,
            profiles,
            own_limits,
            revisions,
            ..Baseline::default()
        };
        // Every scenario that could not run had to be listed.
        let existing = ids_of_edition(edition.map_or(1, u32::from));
        // Those of the old HTTP+SSE transport also passed for a host that never used it.
        let driven = existing.filter(|id| !scenarios.contains_key(*id) && !id.contains("/legacy-"));
        baseline.driven.extend(driven.map(String::from));

        let mut starts = Vec::new();
        for (id, listed) in scenarios {
            starts.push(listed.span().start);
            let Listed { verdict, reason } = listed.into_inner();
            let (requirement, way_out) = (requirement_of(&id).into(), way_out_in(&id));
            let mut entry = Entry { requirement, verdict, way_out, reason, ..Entry::default() };
            if verdict == Verdict::Fail && may_be_no_leak(&id, &entry.reason) {
                entry.check = Some("*".into());
            }
            match way_out {
                Some(_) => entry.also_in.insert("*".into()),
                None => entry.cases.insert(id),
            };
            baseline.accept.push(entry);
        }
        (baseline, starts)
    }
}

/// Release 0.2.0 has only sentences for what it did not search. Unless the scenario failed, it is
/// `inconclusive` for them, and so red already.
pub(crate) fn unsearched(run: &mut Run) {
    for result in run
        .scenarios
        .iter_mut()
        .filter(|result| result.verdict == Verdict::Fail && result.unseen.is_empty())
    {
        let told = |sentence: &String| crate::Unseen {
            cause: crate::UnseenCause::Other,
            place: sentence.clone(),
        };
        result.unseen = result.unsearched.iter().map(told).collect();
    }
}
