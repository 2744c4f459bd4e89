//! JUnit XML: a suite for each boundary, and a case for each scenario.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::current::{ScenarioResult, Verdict, WHAT_PASSING_DOES_NOT_SHOW};
use crate::summary::{Row, Summary};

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
        report.add_test_suite(suite);
    }
    if !run.complete {
        // Without it, the few scenarios that did run would show as a green build.
        let mut suite = TestSuite::new("hostcheck");
        suite.add_test_case(TestCase::new(
            "the run is complete",
            TestCaseStatus::non_success(NonSuccessKind::Error),
        ));
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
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
    status.set_description(format!("Must: {must}\nSeen: {seen}\nRerun: {}", scenario.rerun));
    let mut case = TestCase::new(&scenario.id, status);
    case.set_classname(&scenario.requirement).set_time(Duration::from_millis(scenario.duration_ms));
    if !scenario.stderr.is_empty() {
        case.set_system_err(scenario.stderr.join("\n"));
    }
    case
}
