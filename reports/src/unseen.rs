//! What left a host, or may have, and could not be searched for secrets.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Run;

/// It changes no scenario's verdict, and turns the run red until a baseline accepts it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Unseen {
    pub cause: UnseenCause,
    /// An address, a program or a file. `#` stands for a part that changes from run to run.
    pub place: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum UnseenCause {
    /// The machine does not let hostcheck record a whole way out.
    Machine,
    /// A program is built for another architecture.
    ForeignProgram,
    UnreadableProcess,
    UnreadableFile,
    /// A program had the kernel move bytes to a socket or a terminal, or shared memory with all users.
    Bypass,
    RefusedCertificate,
    UnknownEncoding,
    /// No socket was left to stand in for an address.
    NoStandIn,
    TooLong,
    /// Under `serve`, a file with a secret may be a store or a copy of the settings, or else a log.
    UnclearFile,
    /// Under `serve`, a store's mode was set after it was written, and the mode before that was not seen.
    LateMode,
    /// From a record of an earlier release, whose sentence is the place.
    Other,
}

impl Unseen {
    /// The words that stand before it in a report.
    pub(crate) fn label(&self) -> &'static str {
        match self.cause {
            UnseenCause::UnclearFile | UnseenCause::LateMode => "Unclear",
            _ => "Not searched for secrets",
        }
    }
}

impl fmt::Display for Unseen {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        use UnseenCause::*;
        let place = &self.place;
        match self.cause {
            Machine => write!(out, "{place}, which this machine does not let hostcheck record"),
            ForeignProgram => {
                write!(out, "what the program {place} did, which is built for another architecture")
            }
            UnreadableProcess => {
                write!(out, "what the program {place} did, whose memory could not be read")
            }
            UnreadableFile => write!(out, "{place}, which could not be read"),
            Bypass => write!(
                out,
                "what the program {place} passed on through shared memory or a copy by the kernel"
            ),
            RefusedCertificate => write!(
                out,
                "what the host meant to send to {place}, where it refused hostcheck's certificate"
            ),
            UnknownEncoding => {
                write!(out, "a request to {place}, whose body is in an unknown encoding")
            }
            NoStandIn => {
                write!(out, "what the host meant to send to {place}, for which no socket was left")
            }
            TooLong => write!(out, "the end of {place}, which was too long"),
            UnclearFile => write!(
                out,
                "{place} holds a secret, and may be a log or a dump. If it is meant to hold one, name it with `--store`"
            ),
            LateMode => write!(
                out,
                "the mode of {place} may have been set after a write to it, and which mode it had before was not seen. Close its folder to others, or test the host with a recipe"
            ),
            Other => out.write_str(place),
        }
    }
}

impl Run {
    /// On its machine, and in any of its scenarios.
    pub fn all_unseen(&self) -> BTreeSet<&Unseen> {
        self.unseen.iter().chain(self.scenarios.iter().flat_map(|result| &result.unseen)).collect()
    }
}
