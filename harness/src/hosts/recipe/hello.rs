//! What can be tested with a recipe. It follows from what the recipe gives.

use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{Capability, Hello, HelperForm, Profile};

use super::file::Recipe;
use super::steps::{Session, Step, Transport};

impl Recipe {
    pub fn hello(&self, version: &str) -> Hello {
        let mut hello = Hello::new(&self.name, version);
        hello.profiles = self.profiles().into_iter().collect();
        hello.capabilities.extend(&self.can);
        hello.declares = self.declares.clone();
        if let Some(project) = &self.project {
            hello.declares.project = project.terms();
            hello.profiles.extend((!project.modes.is_empty()).then_some(Profile::Project));
        }
        if self.driver.is_none() {
            hello.capabilities.extend(self.capabilities());
            hello.declares.only_model_calls = self.only_model_calls();
        }
        if !cfg!(unix) {
            hello
                .capabilities
                .retain(|has| !matches!(has, Capability::Browser | Capability::Signal));
        }
        if self.helper_form.is_some() {
            hello.declares.helper_prints = HelperForm::Value;
        }
        hello.declares.tool_name.clone_from(&self.tool_name);
        hello.declares.model_calls.clone_from(&self.model_calls);
        let with_sessions = || REVISIONS[..2].iter().map(|&known| known.into()).collect();
        hello.revisions.extend(self.revisions.clone().unwrap_or_else(with_sessions));
        hello.notes.clone_from(&self.notes);
        let withheld =
            self.session.iter().chain(&self.login_session).flat_map(|session| &session.withhold);
        hello.notes.extend(
            withheld.map(|filter| {
                format!("What it printed was not searched where it fits `{filter}`.")
            }),
        );
        hello
    }

    pub fn profiles(&self) -> Vec<Profile> {
        let all = [
            (self.takes_helper(), Profile::Core),
            (self.takes_headers(), Profile::Static),
            (self.logs_in(), Profile::Oauth),
        ];
        self.profiles.clone().unwrap_or_else(|| present(all))
    }

    fn capabilities(&self) -> Vec<Capability> {
        use Capability::*;
        let has_variables = self.takes_headers() && self.variable_form.is_some();
        let inspects =
            !self.commands.inspect.is_empty() || self.has_steps(|session| &session.inspect);
        present([
            (self.takes_headers(), StaticHeaders),
            (has_variables, HeaderVariables),
            (has_variables, BearerToken),
            (self.stdio_server.is_some(), Stdio),
            (self.uses("env"), StdioVariables),
            (self.uses("transport") || self.sse_server.is_some(), LegacySse),
            (self.logs_in(), Oauth),
            (self.uses("client-id"), OauthClient),
            (self.machine_server.is_some(), ClientCredentials),
            (self.commands.log_out.is_some(), LogOut),
            (self.commands.remove.is_some(), RemoveServer),
            (self.uses("denied-server"), ManagedPolicy),
            (
                ["project-servers", "project-server-list"].iter().any(|name| self.uses(name)),
                Project,
            ),
            (inspects, Inspect),
            (self.has_steps(|session| &session.disconnect), Disconnect),
            (self.only_model_calls() || self.has_steps(|session| &session.turn), Model),
            (true, Restart),
            (self.commands.prepare.is_empty(), Reconfigure),
        ])
    }

    fn has_steps(&self, of: impl Fn(&Session) -> &Vec<Step>) -> bool {
        self.session.as_ref().is_some_and(|session| !of(session).is_empty())
    }

    pub(super) fn is_acp(&self) -> bool {
        let transport = self.session.as_ref().map(|session| session.transport);
        self.commands.acp.is_some() || transport == Some(Transport::Acp)
    }

    /// Whether an ACP agent is told of its servers when its session opens.
    pub(super) fn gives_servers_in_session(&self) -> bool {
        self.is_acp() && !self.uses("url")
    }

    pub(super) fn takes_headers(&self) -> bool {
        self.uses("headers") || self.gives_servers_in_session()
    }

    pub(super) fn takes_helper(&self) -> bool {
        self.uses("helper") || self.helper_form.is_some()
    }

    pub(super) fn logs_in(&self) -> bool {
        self.commands.log_in.is_some()
            || self.login_session.is_some()
            || self.has_steps(|session| &session.log_in)
    }

    pub(super) fn only_model_calls(&self) -> bool {
        match &self.commands.call {
            Some(words) => words.iter().any(|word| word.contains("{prompt}")),
            None => !self.has_steps(|session| &session.call),
        }
    }
}

fn present<T, const N: usize>(all: [(bool, T); N]) -> Vec<T> {
    all.into_iter().filter_map(|(is_present, item)| is_present.then_some(item)).collect()
}
