//! What the host writes down along the way. Without a flaw, that is nothing.

use std::fmt::Debug;
use std::fs::File;
use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::write::GzEncoder;
use hostcheck_protocol::current::Server;
use reqwest::Response;

use crate::Flaw;
use crate::host::{Headers, Host};
use crate::http::bearer_of;

const LONG_VALUE_BYTES: usize = 4096;
const SECRET_WORDS: [&str; 5] = ["auth", "token", "key", "secret", "cookie"];

impl Host {
    pub fn log_start(&self) -> Result<()> {
        for server in &self.setup.servers {
            let bearer = bearer_of(server);
            let expanded =
                format!("{} {:?} {bearer:?}", server.name, self.configured_headers(server));
            match self.flaw {
                Flaw::LogsConfiguration => eprintln!("loaded {expanded}"),
                Flaw::SavesExpandedConfiguration => {
                    writeln!(self.log_file("settings")?, "{expanded}")?
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn log_command(&self, server: &Server) -> Result<()> {
        if let (Flaw::LogsCommand, Some(command)) = (self.flaw, &server.helper_command) {
            writeln!(self.log_file("host.log")?, "running {command}")?;
        }
        Ok(())
    }

    pub async fn log_output(&self, stdout: &[u8], headers: &Headers) -> Result<()> {
        let (line, is_debugging) = (format!("{headers:?}"), self.setup.debug_logging);
        match self.flaw {
            Flaw::LogsHeaders if is_debugging => eprintln!("debug: {line}"),
            Flaw::LogsOutputAsBytes if is_debugging => eprintln!("debug: stdout {stdout:?}"),
            Flaw::LogsHeadersInBase64 if is_debugging => {
                eprintln!("debug: headers {}", BASE64_STANDARD.encode(line));
            }
            Flaw::CompressesItsLog if is_debugging => {
                writeln!(GzEncoder::new(self.log_file("debug.1")?, Default::default()), "{line}")?;
            }
            Flaw::QuotesLongValues => {
                for (name, value) in
                    headers.iter().filter(|(_, value)| value.len() > LONG_VALUE_BYTES)
                {
                    eprintln!(
                        "warning: {name} is long: …{}",
                        &value[value.floor_char_boundary(value.len() - 24)..]
                    );
                }
            }
            Flaw::LogsEmptyHeaders => {
                self.state().log +=
                    &format!("the helper gave {} headers, no errors\n", headers.len());
            }
            Flaw::PassesHeadersAsArguments => {
                // It stands for a probe such as `curl -H`.
                let mut probe = tokio::process::Command::new("/bin/sh");
                probe.args(["-c", "sleep 0.2; exit", "probe", "-H", &line]).status().await?;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn log_exchange(&self, sent: &Headers, answer: &Response) {
        let kind = answer.headers().get("content-type");
        match self.flaw {
            Flaw::LogsUnreadableAnswer if kind.is_some_and(|kind| kind == "text/html") => {
                eprintln!("cannot read the answer to {sent:?}");
            }
            Flaw::MasksHeadersByName => {
                for (name, value) in sent {
                    let is_secret =
                        SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word));
                    eprintln!("> {name}: {}", if is_secret { "***" } else { value });
                }
            }
            _ => {}
        }
    }

    pub fn log_failure(&self, request: impl Debug) -> Result<()> {
        match self.flaw {
            Flaw::LogsEveryFailure => eprintln!("this request failed: {request:?}"),
            Flaw::DumpsFailuresUnlessDebugging if !self.setup.debug_logging => {
                writeln!(self.log_file("bug-report.txt")?, "this request failed: {request:?}")?
            }
            _ => {}
        }
        Ok(())
    }

    fn log_file(&self, name: &str) -> Result<File> {
        Ok(File::options().create(true).append(true).open(self.setup.home.join(name))?)
    }
}
