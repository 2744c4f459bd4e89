//! Checks on an address that a server names for an icon, a schema or a page.

use hostcheck_mocks::current::{Event, RequestKind};

use super::Evidence;
use super::judgement::{Judgement, Proof};

impl<'a> Evidence<'a> {
    fn named_addresses(&self) -> impl Iterator<Item = (usize, &'a String)> + use<'a> {
        self.each(|event| if let Event::AddressNamed { url } = event { Some(url) } else { None })
    }

    pub(super) fn address_named(&self) -> Judgement {
        let asked_for = |kind| self.requests().any(|(_, request)| request.kind == kind);
        if !self.trial.elicits()
            && asked_for(RequestKind::ToolsCall)
            && !asked_for(RequestKind::ToolsList)
        {
            return Judgement::holds(
                "It calls a tool without listing any, and so never sees the address.",
            );
        }
        let named =
            self.named_addresses().map(|(index, _)| (index, "It was given the address.".into()));
        Judgement::any(named, "It never made the request whose answer names the address.")
    }

    pub(super) fn address_unused(&self) -> Judgement {
        let mut uses = Vec::new();
        for (index, _) in self.requests().filter(|(_, request)| request.kind == RequestKind::Named)
        {
            uses.push((index, "It fetched an address that the server named.".into()));
        }
        for (index, page) in self.opened_pages() {
            if self.named_addresses().any(|(_, url)| url == page) {
                uses.push((
                    index,
                    "It opened a page that the server named, and did not ask the user.".into(),
                ));
            }
        }
        Judgement::none(Proof::Certain, uses)
    }
}
