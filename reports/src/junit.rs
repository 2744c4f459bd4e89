//! JUnit XML: a suite for each boundary, a case for each scenario, and one for each finding that no
//! scenario looked for.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::summary::{Row, Summary};
use crate::{Finding, ScenarioResult, Verdict, WHAT_PASSING_DOES_NOT_SHOW};

pub(crate) fn render(summary: &Summary<'_>) -> anyhow::Result<String> {
    let run = summary.run;
    let mut report = Report::new(format!("hostcheck: {}", run.host.title()));
    report.set_time(Duration::from_millis(run.duration_ms));
    for boundary in summary.boundaries() {
        let mut suite = TestSuite::new(boundary.name);
        suite.add_property(("sealing", run.sealing.to_string().as_str()));
        suite.add_property(("limits", WHAT_PASSING_DOES_NOT_SHOW));
        suite.add_test_cases(
            boundary
                .rows
                .iter()
                .flat_map(|row| row.scenarios.iter().map(|scenario| case(row, scenario))),
        );
        for row in &boundary.rows {
            let is_on_the_side = |finding: &&&Finding| finding.fails.is_empty();
            for finding in row.findings.iter().filter(is_on_the_side) {
                let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                status.set_type("fail").set_message(finding.sentence());
                status.set_description(format!("Must: {}\n{}", row.info.must, evidence(finding)));
                let mut case =
                    TestCase::new(format!("{}: {}", finding.requirement, finding.did), status);
                case.set_classname(&finding.requirement);
                suite.add_test_case(case);
            }
        }
        report.add_test_suite(suite);
    }
    // Without these, the scenarios that did run would show as a green build.
    let mut suite = TestSuite::new("hostcheck");
    if !run.complete {
        suite.add_test_case(TestCase::new(
            "the run is complete",
            TestCaseStatus::non_success(NonSuccessKind::Error),
        ));
    }
    for unseen in run.all_unseen() {
        let status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        suite.add_test_case(TestCase::new(format!("not searched for secrets: {unseen}"), status));
    }
    if !suite.test_cases.is_empty() {
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

fn evidence(Finding { severity, trigger, seen, rerun, .. }: &Finding) -> String {
    format!("Severity: {severity}\nSet off by: {trigger}\nSeen: {seen}\nRerun: {rerun}")
}

fn case(row: &Row<'_>, scenario: &ScenarioResult) -> TestCase {
    let mut status = match scenario.verdict {
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Unsupported | Verdict::Partial => TestCaseStatus::skipped(),
        Verdict::Fail | Verdict::Inconclusive => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_type(scenario.verdict.to_string()).set_message(scenario.sentence());
    let (must, seen) = (&row.info.must, scenario.cause.as_deref().unwrap_or_default());
    let mut description = format!("Must: {must}\nSeen: {seen}\nRerun: {}", scenario.rerun);
    for finding in row.findings.iter().filter(|finding| finding.fails.contains(&scenario.id)) {
        description += &format!("\nFinding ({}): {}", finding.severity, finding.sentence());
    }
    status.set_description(description);
    let mut case = TestCase::new(&scenario.id, status);
    case.set_classname(&scenario.requirement).set_time(Duration::from_millis(scenario.duration_ms));
    if !scenario.stderr.is_empty() {
        case.set_system_err(scenario.stderr.join("\n"));
    }
    case
}
