//! What a trial needs of an adapter. It follows from the trial, so no scenario can misstate it.

use std::collections::BTreeSet;

use hostcheck_mocks::current::{BadCertificate, Clients, Destination, Oauth};
use hostcheck_protocol::current::{Caller, Capability, Hello};

use crate::describe::request_need;
use crate::{CallSpec, Check, CommandForm, Membership, ServerName, Step, Trial, Who};

impl Trial {
    /// Who makes `call` for this adapter.
    pub fn caller(&self, call: &CallSpec, hello: &Hello) -> Caller {
        let model_mints =
            self.host.account.is_some() && !hello.capabilities.contains(&Capability::DirectMinting);
        match call.by {
            _ if hello.declares.only_model_calls => Caller::Model,
            Some(caller) => caller,
            None if model_mints && call.meta.is_none() => Caller::Model,
            None => Caller::User,
        }
    }

    /// Whether it is of use only for a host that has helpers.
    pub fn needs_helper(&self) -> bool {
        self.helpers().next().is_some()
    }

    /// Whether it is about what the host hands the browser, so that a login must be one that opens it.
    pub fn watches_browser(&self) -> bool {
        let issuers = self.server_names().flat_map(|name| &self.behaviour_of(name).oauth);
        issuers.flat_map(|oauth| oauth.faults()).any(|fault| fault.lie().shows_in_browser())
            || self.checks().any(|check| check.describe().needs == Some(Capability::Browser))
    }

    /// The capabilities that the trial needs of this adapter.
    pub fn needs(&self, hello: &Hello) -> BTreeSet<Capability> {
        let mut needs: BTreeSet<_> =
            self.server_names().flat_map(|server| self.set_up_needs(server)).collect();
        for step in &self.steps {
            needs.extend(step_need(step));
            let call = match step {
                Step::Call | Step::StartCall | Step::Calls(_) => &self.call,
                Step::CallWith(call) => call,
                _ => continue,
            };
            let by_user = self.caller(call, hello) == Caller::User;
            needs.extend((!by_user).then_some(Capability::Model));
            needs.extend(call.meta.is_some().then_some(Capability::CallerMeta));
            let expects_minting = self.checks().any(|check| matches!(check, Check::Contexts(_)));
            needs.extend((by_user && expects_minting).then_some(Capability::DirectMinting));
        }
        needs
            .extend((self.trusts_project() && self.plant.is_none()).then_some(Capability::Project));
        needs.extend(self.checks().filter_map(|check| check.describe().needs));
        needs
    }

    fn set_up_needs(&self, name: ServerName) -> impl Iterator<Item = Capability> {
        let (config, server) = (self.config_of(name), self.behaviour_of(name));
        let redirected = server.redirect.as_ref().and_then(|redirect| request_need(redirect.on?));
        [
            (!config.transport.has_url(), Capability::Stdio),
            (!config.variables.is_empty(), Capability::StdioVariables),
            (config.command == CommandForm::Argv, Capability::HelperArgv),
            (config.command == CommandForm::Relative, Capability::WorkingDirectory),
            (!config.headers.is_empty(), Capability::StaticHeaders),
            (!config.header_variables.is_empty(), Capability::HeaderVariables),
            (config.bearer.is_some(), Capability::BearerToken),
            (
                server
                    .oauth
                    .as_ref()
                    .is_some_and(|oauth| oauth.clients == Some(Clients::PreRegistered)),
                Capability::OauthClient,
            ),
            (
                server.oauth.as_ref().is_some_and(Oauth::is_for_machine),
                Capability::ClientCredentials,
            ),
            (config.declared_environment.is_some(), Capability::DeclaredEnvironment),
            (config.effective_environment.is_some(), Capability::EffectiveEnvironment),
            (config.managed_policy.is_some(), Capability::ManagedPolicy),
            (config.plugin == Membership::Selected, Capability::SelectedPlugin),
            (self.host.account.is_some(), Capability::Entitlements),
            (self.project.is_some(), Capability::Project),
            (self.backend_certificate == Some(BadCertificate::OtherName), Capability::Tls),
            // Any host can refuse an authority that it does not know.
            (
                (server.tls && server.bad_certificate != Some(BadCertificate::UnknownAuthority))
                    || server.destinations().contains(&Destination::OtherScheme),
                Capability::Tls,
            ),
        ]
        .into_iter()
        .filter_map(|(needed, capability)| needed.then_some(capability))
        .chain(redirected)
    }
}

fn step_need(step: &Step) -> Option<Capability> {
    Some(match step {
        Step::StartConnect | Step::StartCall | Step::Calls(_) => Capability::Concurrent,
        Step::LogIn => Capability::Oauth,
        Step::Inspect => Capability::Inspect,
        Step::Refresh => Capability::Refresh,
        Step::Disconnect => Capability::Disconnect,
        Step::EndSession => Capability::SessionDelete,
        Step::Signal(_) => Capability::Signal,
        Step::Restart => Capability::Restart,
        Step::LogOut => Capability::LogOut,
        Step::RemoveServer => Capability::RemoveServer,
        Step::StartCopy => Capability::SecondCopy,
        Step::MoveServer | Step::ChangePath | Step::Reconfigure => Capability::Reconfigure,
        Step::DropStream => Capability::EventStream,
        Step::Switch(Who::First | Who::OtherAccount | Who::SameToken | Who::BlankAccount) => {
            Capability::SwitchAccount
        }
        Step::Switch(Who::OtherUser) => Capability::SwitchUser,
        Step::Switch(Who::ApiKey) => Capability::SwitchApiKey,
        Step::Switch(Who::SignedOut) => Capability::SignOut,
        Step::Switch(Who::Refreshed) => Capability::TokenRefresh,
        _ => return None,
    })
}
