use std::io::{BufRead, BufReader};

use serde_json::Value;

use crate::Workspace;

/// Starts a mock, and gives the lines that it prints. It ends when they are dropped.
fn start(workspace: &Workspace, words: &str) -> impl Iterator<Item = Value> + use<> {
    struct Running(duct::ReaderHandle);
    impl Drop for Running {
        fn drop(&mut self) {
            self.0.kill().unwrap();
        }
    }
    let running =
        Running(workspace.command(&format!("exec hostcheck mock {words}")).reader().unwrap());
    std::iter::from_fn(move || {
        let line = BufReader::with_capacity(1, &running.0).lines().next()?.unwrap();
        Some(serde_json::from_str(&line).unwrap())
    })
}

#[test]
fn every_named_behaviour_starts_and_prints_its_address() {
    let workspace = Workspace::new();
    let listed = workspace.run("hostcheck mock").said;
    assert!(listed.lines().count() > 30);
    for line in listed.lines() {
        let words: Vec<_> = line.split_whitespace().take(2).collect();
        let address = start(&workspace, &words.join(" ")).next().expect(line);
        assert!(address["url"].is_string() || address["command"].is_string(), "{line}");
    }
}

#[test]
fn a_helper_on_its_own_behaves_and_is_journalled() {
    let workspace = Workspace::new();
    let mut lines = start(&workspace, "helper fails --set 'exit = 4'");
    let address = lines.next().unwrap();
    workspace
        .run(address["command"].as_str().unwrap())
        .gives(4, r#"{"X-Gateway-Token":"token-1"}"#);
    assert_eq!(lines.next().unwrap()["event"]["helper_started"]["server"], "s1");
}
