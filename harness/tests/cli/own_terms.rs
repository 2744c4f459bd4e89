//! Hosts that declare their own limits and forms.

use rstest::rstest;

use crate::Workspace;

fn workspace_that_declares(declares: &str) -> Workspace {
    let hello = format!(
        r#"{{"protocol":1,"host":{{"name":"sh","version":"1"}},"profiles":["core"],"capabilities":["tls"],"revisions":["2025-11-25"],"declares":{declares}}}"#
    );
    let workspace = Workspace::new();
    workspace.write(
        "adapter",
        &format!(r#"read line; echo '{{"id":1,"outcome":"done","hello":{hello}}}'"#),
    );
    workspace
}

#[rstest]
#[case(r#"{"helper_time_limit_ms":60001}"#, "is 60001, and must be from 1000 to 60000")]
#[case(r#"{"helper_output_limit_bytes":1}"#, "`helper_output_limit_bytes` is 1")]
#[case(r#"{"helper_word":" "}"#, "`helper_word` is blank")]
#[case(r#"{"tool_name":"{server}"}"#, "must hold `{tool}`")]
#[case(r#"{"only_model_calls":true}"#, "needs the capability `model`")]
#[case(r#"{"lacks":{"tls":"None."}}"#, "`tls` is both in `lacks` and among")]
#[case(r#"{"lacks":{"oauth":""}}"#, "no reason for `oauth`")]
fn a_bad_declaration_is_named(#[case] declares: &str, #[case] cause: &str) {
    workspace_that_declares(declares).run("hostcheck run -- sh adapter").gives(2, cause);
}

#[test]
fn a_lacked_feature_is_unsupported_for_the_declared_reason() {
    workspace_that_declares(r#"{"lacks":{"inspect":"It has no commands."}}"#)
        .run("hostcheck run --filter observability.command-redacted -- sh adapter")
        .gives(2, "It has no commands.");
}

#[test]
fn a_host_is_held_to_the_limit_that_it_declares() {
    let workspace = Workspace::new();
    workspace
        .run("hostcheck run flawed:generous-limits --filter resources.output-limit --out out")
        .gives(0, "its own limits: a helper");
    let mut run = workspace.record("out");
    run.catalogue.retain(|info| run.requirements.contains_key(&info.id));
    run.save(&workspace.path("whole")).unwrap();
    workspace
        .run("hostcheck report whole/run.json --out whole && cat whole/report.md")
        .gives(0, "conforms with its own limits");
}

#[test]
fn a_host_with_entitlements_is_held_to_them_and_to_no_helper() {
    let workspace = Workspace::new();
    let claims_static = r#"sed -u 's/"profiles":[^]]*]/"profiles":["static"]/'"#;
    workspace.write("adapter", &format!("hostcheck adapter flawed $1 | {claims_static}"));
    let run = "hostcheck run --filter entitlement.plugin/outside scope.applied/value -- sh adapter";
    workspace.run(&format!("{run} none")).gives(0, "Scenarios: 1 pass");
    workspace.run(&format!("{run} ignores-plugin")).gives(1, "Scenarios: 1 fail");
}

#[test]
fn a_host_may_start_its_server_for_each_call_and_add_a_query_to_its_lookup() {
    Workspace::new()
        .run("hostcheck run flawed:trusts-no-cache --filter 'entitlement.current-tool/changed-*'")
        .gives(0, "4 pass");
}
