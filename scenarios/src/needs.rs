//! What a trial needs of an adapter. It follows from the trial, so no scenario can misstate it.

use std::collections::BTreeSet;

use hostcheck_mocks::{Destination, RequestKind};
use hostcheck_protocol::{Caller, Capability};

use crate::{CallSpec, Check, CommandForm, Membership, Step, Transport, Trial, Who};

impl Trial {
    /// Who makes `call` for an adapter that declares `has`.
    pub fn caller(&self, call: &CallSpec, has: &BTreeSet<Capability>) -> Caller {
        let model_mints = self.host.account.is_some() && !has.contains(&Capability::DirectMinting);
        call.by.unwrap_or(if model_mints && call.meta.is_none() {
            Caller::Model
        } else {
            Caller::User
        })
    }

    /// The capabilities that the trial needs of an adapter that declares `has`.
    pub fn needs(&self, has: &BTreeSet<Capability>) -> BTreeSet<Capability> {
        let mut needs: BTreeSet<_> = self.set_up_needs().collect();
        for step in &self.steps {
            needs.extend(step_need(step));
            let call = match step {
                Step::Call | Step::StartCall | Step::Calls(_) => &self.call,
                Step::CallWith(call) => call,
                _ => continue,
            };
            let by_user = self.caller(call, has) == Caller::User;
            needs.extend((!by_user).then_some(Capability::Model));
            needs.extend(call.meta.is_some().then_some(Capability::CallerMeta));
            let expects_minting = self.checks().any(|check| matches!(check, Check::Contexts(_)));
            needs.extend((by_user && expects_minting).then_some(Capability::DirectMinting));
        }
        needs.extend(self.checks().filter_map(check_need));
        needs.extend(self.server.redirect.as_ref().and_then(|redirect| request_need(redirect.on?)));
        needs
    }

    fn set_up_needs(&self) -> impl Iterator<Item = Capability> {
        let (config, server) = (&self.config, &self.server);
        let destinations = [
            server.redirect.as_ref().map(|redirect| redirect.to),
            server.oauth.as_ref().map(|oauth| oauth.at),
        ];
        [
            (config.transport == Transport::Stdio, Capability::Stdio),
            (config.command == CommandForm::Argv, Capability::HelperArgv),
            (config.command == CommandForm::Relative, Capability::WorkingDirectory),
            (!config.headers.is_empty(), Capability::StaticHeaders),
            (config.bearer.is_some(), Capability::BearerToken),
            (config.declared_environment.is_some(), Capability::DeclaredEnvironment),
            (config.effective_environment.is_some(), Capability::EffectiveEnvironment),
            (config.managed_policy.is_some(), Capability::ManagedPolicy),
            (config.plugin == Membership::Selected, Capability::SelectedPlugin),
            (self.host.account.is_some(), Capability::Entitlements),
            (server.tls || destinations.contains(&Some(Destination::OtherScheme)), Capability::Tls),
        ]
        .into_iter()
        .filter_map(|(needed, capability)| needed.then_some(capability))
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
        Step::Restart => Capability::Restart,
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

fn check_need(check: &Check) -> Option<Capability> {
    match check {
        Check::Requests(requests) => request_need(requests.on?),
        Check::Header(header) => request_need(header.on?),
        Check::Declares(_) => Some(Capability::Declarations),
        Check::Shows(shown) => match shown.as_object()?.keys().next()?.as_str() {
            "status" => Some(Capability::Status),
            "declarations" => Some(Capability::Declarations),
            "helper_audit" => Some(Capability::HelperAudit),
            "entitlement_audit" => Some(Capability::EntitlementAudit),
            _ => None,
        },
        _ => None,
    }
}

fn request_need(kind: RequestKind) -> Option<Capability> {
    match kind {
        RequestKind::Stream | RequestKind::ResumedStream => Some(Capability::EventStream),
        RequestKind::Delete => Some(Capability::SessionDelete),
        _ => None,
    }
}
