//! One secret at one destination, whether it may be there or not.

use hostcheck_reports::{Extent, WayOut};
use hostcheck_scenarios::ServerName;
use hostcheck_search::{Form, Hit};

use super::Destination;

#[derive(Clone, Debug)]
pub struct Sighting {
    /// The secret's name.
    pub secret: String,
    pub form: Form,
    pub extent: Extent,
    /// It stood among the words in which its server repeats it.
    pub is_echo: bool,
    pub to: Destination,
    /// Its index in the journal, if a mock of this trial saw it.
    pub entry: Option<usize>,
    pub at_ms: u64,
    /// A mock of another trial in the same launch saw it.
    is_in_other_trial: bool,
}

impl Sighting {
    pub fn new(secret: String, hit: Hit, to: Destination) -> Self {
        let extent = Extent::of_percent(hit.percent());
        Self {
            secret,
            form: hit.form,
            extent,
            is_echo: hit.is_quoted,
            to,
            entry: None,
            at_ms: 0,
            is_in_other_trial: false,
        }
    }

    /// As the secret's own trial sees it. To that trial, any mock of another is another server.
    pub fn in_other_trial(mut self) -> Self {
        if let Destination::Request(part) = &mut self.to
            && part.way_out != WayOut::Model
        {
            (part.way_out, part.issuer, part.differs_in) = (WayOut::Server, None, None);
        }
        Self { entry: None, is_in_other_trial: true, ..self }
    }

    /// A request that names no server is for whichever of them share that origin.
    pub fn is_for(&self, server: ServerName) -> bool {
        !self.is_in_other_trial && self.to.server().is_none_or(|named| named == server)
    }

    pub fn tell(&self) -> String {
        let what = match self.form {
            Form::Plain => format!("{{{}}}", self.secret),
            form => format!("{{{}}}, as {form},", self.secret),
        };
        let whose = if self.is_in_other_trial { ", for a server of another scenario" } else { "" };
        self.to.tell(&what, &(self.to.detail() + whose))
    }
}
