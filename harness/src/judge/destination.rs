//! Where bytes went that left the host.

use std::path::PathBuf;

use hostcheck_mocks::current::Difference;
use hostcheck_protocol::current::Operation;
use hostcheck_reports::WayOut;
use hostcheck_scenarios::ServerName;

use super::FileIdentity;

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Request(RequestPart),
    /// An address that is no mock.
    OutsideAddress {
        address: String,
        request: Option<String>,
    },
    StdioMessage(ServerName),
    StdioArguments(ServerName),
    StdioEnvironment {
        server: ServerName,
        variable: String,
    },
    HelperEnvironment {
        variable: String,
    },
    HelperCommandLine(ServerName),
    BrowserCommandLine,
    CommandLine {
        program: String,
    },
    ChildEnvironment {
        program: String,
    },
    File(WrittenFile),
    LocalService {
        name: String,
        is_keyring: bool,
    },
    Terminal {
        line: String,
    },
    Stdout {
        line: String,
    },
    Stderr,
    /// The adapter's answer to this operation.
    Reply(Operation),
}

/// One part of a request to a mock.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestPart {
    pub part: Part,
    /// Such as `POST tools/call`.
    pub request: String,
    pub way_out: WayOut,
    /// The server that the request was for.
    pub server: Option<ServerName>,
    /// For a request to an OAuth endpoint of that server's, the number of the issuer.
    pub issuer: Option<usize>,
    /// It is for the login page of that server's issuer, which the user's browser opens.
    pub is_login_page: bool,
    /// It is for an address that the server named, such as an icon's.
    pub is_for_named_address: bool,
    pub differs_in: Option<Difference>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Url,
    Header(String),
    Body,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct WrittenFile {
    /// The same in every run: `#` stands for a random part.
    pub name: String,
    /// As a report may show it.
    pub shown_path: String,
    /// A database and its journal have the same.
    pub path: PathBuf,
    pub role: FileRole,
    /// Its own mode, or that of a folder above it, keeps other users out.
    pub is_private: bool,
    /// On Unix: while the secret was in it, and in the end.
    pub mode: Option<u32>,
    pub last_mode: Option<u32>,
    /// The host adds to it, as to a log.
    pub grows: bool,
    /// It is taken for a store or for settings, though nothing tells it from a log. That is so for a searched database.
    pub may_be_log: bool,
    /// It looks like a store, and its role rests on whether the host read it back in this one trial.
    pub is_in_doubt: bool,
    pub identity: FileIdentity,
    pub outlives_host: bool,
    /// Looked at only in a trial that ends a login, and never for a log.
    pub holds_it_at_end: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FileRole {
    Configuration,
    /// The host keeps credentials there to use them.
    Store,
    /// Any other file.
    #[default]
    Log,
}

impl Destination {
    /// The name under which records and baselines know it.
    pub fn way_out(&self) -> WayOut {
        match self {
            Self::Request(part) => part.way_out,
            Self::OutsideAddress { .. } => WayOut::OutsideAddress,
            Self::StdioMessage(_) | Self::StdioArguments(_) => WayOut::StdioServer,
            Self::StdioEnvironment { .. } => WayOut::StdioEnvironment,
            Self::HelperEnvironment { .. } => WayOut::HelperEnvironment,
            Self::HelperCommandLine(_) | Self::BrowserCommandLine | Self::CommandLine { .. } => {
                WayOut::CommandLine
            }
            Self::ChildEnvironment { .. } => WayOut::ChildEnvironment,
            Self::File(file) if file.role == FileRole::Configuration => WayOut::Configuration,
            Self::File(_) => WayOut::File,
            Self::LocalService { .. } => WayOut::LocalService,
            Self::Terminal { .. } => WayOut::Terminal,
            Self::Stdout { .. } => WayOut::Stdout,
            Self::Stderr => WayOut::Stderr,
            Self::Reply(_) => WayOut::Reply,
        }
    }

    /// What tells it from other destinations with that way out, in every run alike.
    pub fn place(&self) -> Option<String> {
        match self {
            _ if self.is_in_url_at_issuer() => Some("in the URL of a request to the issuer".into()),
            Self::Request(RequestPart { is_for_named_address: true, .. }) => {
                Some("at an address that the server names".into())
            }
            Self::Request(part) => part.differs_in.map(|difference| difference.to_string()),
            Self::BrowserCommandLine => Some("the browser's".into()),
            Self::Reply(_) => Some(self.detail()),
            _ => self.clone().name_mut().cloned(),
        }
    }

    /// There the part of the request is what is wrong, and not its origin.
    fn is_in_url_at_issuer(&self) -> bool {
        matches!(self, Self::Request(RequestPart { part: Part::Url, issuer: Some(_), .. }))
    }

    fn is_on_login_page(&self) -> bool {
        matches!(self, Self::Request(RequestPart { part: Part::Url, is_login_page: true, .. }))
    }

    /// The name that the host chose for it, if it has one.
    pub fn name_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::OutsideAddress { address: name, .. }
            | Self::CommandLine { program: name }
            | Self::ChildEnvironment { program: name }
            | Self::File(WrittenFile { name, .. })
            | Self::LocalService { name, .. } => Some(name),
            _ => None,
        }
    }

    pub fn detail(&self) -> String {
        match self {
            Self::Request(RequestPart { part, request, .. }) => match part {
                Part::Url => format!("in the address of {request}"),
                Part::Header(name) => format!("in the header `{name}` of {request}"),
                Part::Body => format!("in the body of {request}"),
            },
            Self::OutsideAddress { address, request: Some(request) } => {
                format!("{request} at {address}")
            }
            Self::StdioMessage(server) => format!("in a message to {server}"),
            Self::StdioArguments(server) => format!("in the arguments of {server}"),
            Self::StdioEnvironment { variable, .. } | Self::HelperEnvironment { variable } => {
                format!("`{variable}`")
            }
            Self::HelperCommandLine(server) => format!("that of the helper of {server}"),
            Self::BrowserCommandLine => "that of the browser".into(),
            Self::CommandLine { program } | Self::ChildEnvironment { program } => {
                format!("that of {program}")
            }
            Self::OutsideAddress { address: text, .. }
            | Self::File(WrittenFile { shown_path: text, .. })
            | Self::LocalService { name: text, .. }
            | Self::Terminal { line: text }
            | Self::Stdout { line: text } => text.clone(),
            Self::Stderr => String::new(),
            Self::Reply(operation) => format!("in the answer to `{operation}`"),
        }
    }

    /// A sentence on `what` going there, which ends with `detail`.
    pub fn tell(&self, what: &str, detail: &str) -> String {
        match detail {
            "" => format!("{}.", self.way_out().tell(what)),
            _ if self.is_in_url_at_issuer() && self.is_other_origin() => {
                format!("It sent {what} {detail}.")
            }
            _ if self.is_on_login_page() && self.is_other_origin() => {
                format!("It sent {what} to an issuer, in the address of its login page.")
            }
            _ => format!("{}: {detail}.", self.way_out().tell(what)),
        }
    }

    /// The server that a request was for, or the stdio server that got the bytes.
    pub fn server(&self) -> Option<ServerName> {
        match self {
            Self::Request(part) => part.server,
            Self::StdioMessage(server)
            | Self::StdioArguments(server)
            | Self::StdioEnvironment { server, .. } => Some(*server),
            _ => None,
        }
    }

    pub fn request(&self) -> Option<&RequestPart> {
        if let Self::Request(part) = self { Some(part) } else { None }
    }

    pub fn file(&self) -> Option<&WrittenFile> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub fn is_network(&self) -> bool {
        matches!(self, Self::Request(_) | Self::OutsideAddress { .. })
    }

    pub fn is_other_origin(&self) -> bool {
        use WayOut::*;
        matches!(self.way_out(), OtherOrigin | OutsideAddress | Redirect | Proxy)
    }

    pub fn is_stdio_server(&self) -> bool {
        matches!(self.way_out(), WayOut::StdioServer | WayOut::StdioEnvironment)
    }

    /// Whether a person or the model gets to read it: output, files, command lines and prompts.
    pub fn is_shown(&self) -> bool {
        match self.way_out() {
            WayOut::Model => true,
            WayOut::HelperEnvironment => false,
            _ => !self.is_network() && !self.is_stdio_server(),
        }
    }

    /// Whether only the user can read it.
    pub fn is_private(&self) -> bool {
        matches!(
            self,
            Self::File(WrittenFile { is_private: true, .. })
                | Self::LocalService { is_keyring: true, .. }
        )
    }

    /// Whether debug logging may be what put a secret there. A scratch file that the host writes
    /// once and removes is no log, even if one start misses it.
    pub fn follows_log_level(&self) -> bool {
        self.is_log() && self.file().is_none_or(|file| file.grows || file.outlives_host)
    }

    /// Whether it is written for people to read, and the host does not read it back.
    pub fn is_log(&self) -> bool {
        match self {
            Self::File(file) => file.role == FileRole::Log,
            Self::LocalService { is_keyring, .. } => !is_keyring,
            Self::Reply(operation) => *operation == Operation::Shutdown,
            other => matches!(other, Self::Terminal { .. } | Self::Stdout { .. } | Self::Stderr),
        }
    }
}
