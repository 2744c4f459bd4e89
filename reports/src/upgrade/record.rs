//! Run records of earlier releases.

use hostcheck_protocol::current::{HelperForm, Profile};
use hostcheck_scenarios::Suite;

use super::{ids_of_edition, unmet_check_in, way_out_in};
use crate::{
    Coverage, Finding, Harm, Lane, RequirementInfo, Run, ScenarioResult, Severity, Unseen,
    UnseenCause, Verdict, WayOut, requirement_of,
};

/// The case in which a redirect leads from HTTPS to plain HTTP.
const DOWNGRADE: &str = "/differs-in-scheme-downgrade";

pub fn upgrade(run: &mut Run) -> anyhow::Result<()> {
    if run.format == 1 {
        from_format_1(run)?;
    }
    // Every release after 0.2.0 writes this key.
    if run.host.runs_once.is_none() {
        from_sentences(run);
        run.findings.iter_mut().for_each(rescale);
        for finding in run.findings.iter_mut().filter(|one| one.way_out == Some(WayOut::Redirect)) {
            finding.goes_unencrypted = finding.fails.iter().any(|id| id.contains(DOWNGRADE));
        }
    }
    Ok(())
}

/// Format 1 has neither findings nor coverage.
fn from_format_1(run: &mut Run) -> anyhow::Result<()> {
    let failed = run.scenarios.iter().filter(|result| result.verdict == Verdict::Fail);
    run.findings = Finding::deduplicate(failed.flat_map(findings_of));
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
        let ran =
            run.scenarios.iter().filter(|result| result.requirement == requirement_of(id)).count();
        let has_rest = info.is_none_or(|info| ran == 0 || ran < info.scenarios);
        let row = if has_rest { Coverage::NotChosen } else { Coverage::DoesNotApply };
        run.coverage.entry(id.into()).or_insert(row);
    }
    if run.host.own_forms.iter().any(|form| form.starts_with("A helper prints one value")) {
        run.host.helper_prints = HelperForm::Value;
    }
    (run.format, run.lacks_capabilities) = (crate::FORMAT, true);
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
        // On the earlier scale, which `rescale` turns into today's. Who could see the secret was not recorded.
        severity: match result.harm {
            Some(Harm::SecretShown) => Severity::High,
            Some(Harm::SecretSent) => Severity::Critical,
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

/// Release 0.2.0 has only sentences where later ones have keys.
fn from_sentences(run: &mut Run) {
    let mut timelines =
        Vec::from_iter(run.findings.iter_mut().map(|finding| &mut finding.timeline));
    for result in &mut run.scenarios {
        // Unless the scenario failed, what was not searched made it `inconclusive`, and so red already.
        if result.verdict == Verdict::Fail && result.unseen.is_empty() {
            let unseen =
                |place: &String| Unseen { cause: UnseenCause::Other, place: place.clone() };
            result.unseen = result.unsearched.iter().map(unseen).collect();
        }
        if result.verdict == Verdict::Inconclusive {
            result.unmet = unmet_check_in(result.sentence());
        }
        timelines.push(&mut result.timeline);
    }
    for moment in timelines.into_iter().flatten() {
        moment.is_refusal = moment.to == Lane::User && moment.label.contains(" refused: ");
        moment.is_routine = moment.from == Lane::Host && moment.label.contains(" (20");
    }
}

/// From the scale of release 0.2.0, as far as its record tells who got the secret.
fn rescale(finding: &mut Finding) {
    use WayOut::*;
    let is_through_holder = ["observability.echo", "scope.origin", "static.origin"]
        .contains(&finding.requirement.as_str())
        && finding.way_out != Some(OutsideAddress);
    let is_redirected = finding.way_out == Some(Redirect)
        || (finding.way_out.is_none() && finding.requirement.contains("redirect"));
    let severity = match (finding.severity, finding.way_out) {
        (Severity::Critical, _) if is_through_holder || is_redirected => Severity::Medium,
        (Severity::Critical, Some(_)) => Severity::High,
        (Severity::High, Some(Stdout | Stderr | Terminal | Reply)) => Severity::Low,
        (Severity::High, _) => Severity::Medium,
        (_, Some(_)) => Severity::Low,
        (_, None) => Severity::of_harm(finding.harm),
    };
    finding.severity = severity;
}
