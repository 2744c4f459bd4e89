//! Starts a stdio server.

use std::collections::BTreeMap;
use std::io;
use std::process::Stdio;

use hostcheck_protocol::current::Server;
use tokio::process::{Child, Command};

use crate::Flaw;
use crate::host::Host;

impl Host {
    pub fn start_stdio_server(&self, server: &Server, argv: &[String]) -> io::Result<Child> {
        let mut words = Vec::from_iter(argv.iter().map(String::as_str));
        if self.flaw == Flaw::StartsThroughShell {
            words.splice(..0, ["/bin/sh", "-c", r#""$@""#, "sh"]);
        }
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let is_first_start = self.state().started_servers.insert(server.name.clone());
        match self.flaw {
            Flaw::StdioInheritsEnvironment => {}
            Flaw::StdioInheritsAtSecondStart if !is_first_start => {}
            _ => {
                command.env_clear();
            }
        }
        if is_first_start || self.flaw != Flaw::LosesVariablesAtSecondStart {
            command.envs(self.variables_for(server));
        }
        if self.flaw != Flaw::PassesOnServersStderr {
            command.stderr(Stdio::null());
        }
        command.spawn()
    }

    fn variables_for(&self, server: &Server) -> BTreeMap<String, String> {
        let mut variables = server.variables.clone();
        match self.flaw {
            Flaw::PassesTokenInEnvironment => {
                variables.extend(self.token().map(|token| ("TOKEN".into(), token)));
            }
            Flaw::SharesVariables => {
                variables.extend(self.setup.servers.iter().flat_map(|any| any.variables.clone()));
            }
            Flaw::AccumulatesVariables if !variables.is_empty() => {
                let merged = &mut self.state().merged_variables;
                variables.append(merged);
                merged.clone_from(&variables);
            }
            Flaw::FiltersOwnVariables => variables.retain(|name, _| !name.ends_with("_TOKEN")),
            _ => {}
        }
        variables
    }
}
