//! What the host makes of a changed configuration.

use std::collections::BTreeMap;

use hostcheck_protocol::current::{Server, Setup};

use crate::Flaw;
use crate::host::Host;

impl Host {
    pub fn reloaded(&self, mut setup: Setup) -> Setup {
        for old in &self.setup.servers {
            let has_its_address = |new: &&mut Server| new.url == old.url && new.argv == old.argv;
            if self.flaw == Flaw::KeepsEntryOfSameAddress
                && let Some(new) = setup.servers.iter_mut().find(has_its_address)
            {
                let name = new.name.clone();
                *new = old.clone();
                new.name = name;
            }
            match (self.flaw, setup.servers.iter_mut().find(|new| new.name == old.name)) {
                (Flaw::MergesIntoEarlierEntry, Some(new)) => {
                    fill_in(&mut new.headers, &old.headers);
                    fill_in(&mut new.header_variables, &old.header_variables);
                    fill_in(&mut new.variables, &old.variables);
                    new.bearer_token_variable =
                        new.bearer_token_variable.take().or(old.bearer_token_variable.clone());
                }
                (Flaw::KeepsAddressOfSameName, Some(new)) => new.url.clone_from(&old.url),
                (Flaw::KeepsRemovedServers, None) => setup.servers.push(old.clone()),
                _ => {}
            }
        }
        setup
    }
}

fn fill_in(new: &mut BTreeMap<String, String>, old: &BTreeMap<String, String>) {
    for (name, value) in old {
        new.entry(name.clone()).or_insert(value.clone());
    }
}
