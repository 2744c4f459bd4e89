//! `hostcheck-reference bridge`.

use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hostcheck_reference::helper::{Boundaries, HeadersHelper, HelperCommand, Placement, Policy};
use hostcheck_reference::{Bridge, Config, HttpClient};
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::Failure;

const MAX_HEADER_BYTES: u64 = 64 * 1024;

#[derive(clap::Args)]
pub struct BridgeOptions {
    /// The address of the HTTP server, or its name in the configuration
    server: String,
    /// The shell command that prints the headers, as one JSON object
    #[arg(long, value_name = "COMMAND")]
    helper: Option<String>,
    /// Log in with OAuth when the server asks for it. On a terminal, log in now and end
    #[arg(long)]
    login: bool,
    /// Remove the stored login, and end
    #[arg(long, conflicts_with = "login")]
    logout: bool,
    /// Keep logins here, unless the configuration has `token_store` [default: hostcheck-reference/tokens in your data folder]
    #[arg(long, value_name = "DIR")]
    token_store: Option<PathBuf>,
    /// `strict` refuses Authorization from the helper, and never reruns it [default: rotating]
    #[arg(long, value_parser = ["strict", "rotating"])]
    policy: Option<String>,
    /// Also send this header, with the value in this file. Only you may be able to read it
    #[arg(long, value_name = "HEADER=FILE")]
    header_file: Vec<String>,
    /// The same with the value of a variable, which the host then holds too
    #[arg(long, value_name = "HEADER=VARIABLE")]
    header_env: Vec<String>,
    /// Let the helper see this variable too
    #[arg(long, value_name = "VARIABLE")]
    inherit_env: Vec<String>,
}

impl BridgeOptions {
    /// No error quotes an option, since a user may have put a secret there.
    pub async fn serve(self, config: Option<&Path>) -> Result<(), Failure> {
        let usual_store =
            dirs::data_local_dir().map(|data| data.join("hostcheck-reference/tokens"));
        let logs_out = self.logout;
        let (logs_in, store) = (self.login, self.token_store.clone().or(usual_store));
        let mut bridge = self.bridge(config)?.with_notes(note);
        if let Some(store) = store {
            bridge = bridge.with_token_store(store);
        }
        if logs_out {
            bridge.log_out().await?;
            note("you are logged out");
            return Ok(());
        }
        if logs_in {
            bridge = bridge.with_login(open_browser);
        }
        if logs_in && std::io::stdin().is_terminal() {
            bridge.log_in().await?;
            note("you are logged in");
            return Ok(());
        }
        let stop = CancellationToken::new();
        stop_at_signals(&stop)?;
        let bridge = bridge.with_stop(stop);
        bridge.serve(tokio::io::stdin(), tokio::io::stdout()).await?;
        // The runtime would wait for a read of stdin that may never end.
        std::process::exit(0)
    }

    fn bridge(self, config: Option<&Path>) -> Result<Bridge, Failure> {
        let policy = self
            .policy
            .as_deref()
            .map(|name| if name == "strict" { Policy::Strict } else { Policy::Rotating });
        let has_options = self.helper.is_some()
            || [&self.header_file, &self.header_env, &self.inherit_env]
                .iter()
                .any(|list| !list.is_empty());
        let url =
            Url::parse(&self.server).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = match (url, config) {
            (Some(url), _) if has_options || config.is_none() => url,
            (_, Some(file)) if !has_options => {
                let config = Config::load(file)?;
                if config.holds_a_key() {
                    check_private(file).map_err(|cause| format!("{} holds a key, and {cause}", file.display()))?;
                }
                return Ok(Bridge::from_config(config, &self.server, policy)?);
            }
            _ => return Err("give an address that begins with http:// or https://, or else a server's name with --config and no other option".into()),
        };
        let mut http = HttpClient::new(&url)?.with_headers(self.static_headers()?);
        if let Some(line) = &self.helper {
            let command = HelperCommand::shell(line).ok_or("the headers helper is blank")?;
            let mut boundaries = Boundaries::new(policy.unwrap_or(Policy::Rotating), &url);
            boundaries.resources.environment.extend(self.inherit_env);
            http = http.with_helper(HeadersHelper::admit(
                command,
                boundaries,
                Placement::UNRESTRICTED,
            )?);
        }
        Ok(Bridge::new(url, http))
    }

    fn static_headers(&self) -> Result<HeaderMap, Failure> {
        let mut headers = HeaderMap::new();
        let of_files = self.header_file.iter().map(|option| (option, true));
        for (option, is_file) in
            of_files.chain(self.header_env.iter().map(|option| (option, false)))
        {
            let kind = if is_file { "file" } else { "variable" };
            let parts = option.split_once('=');
            let parts =
                parts.and_then(|(name, source)| Some((HeaderName::try_from(name).ok()?, source)));
            let (name, source) = parts
                .ok_or("write --header-file as HEADER=FILE, and --header-env as HEADER=VARIABLE")?;
            let text = match is_file {
                true => value_in(source.as_ref()),
                false => std::env::var(source).or(Err("is not set".into())),
            };
            let text = text.map_err(|cause| format!("the {kind} for `{name}` {cause}"))?;
            let mut value = HeaderValue::try_from(text)
                .or(Err(format!("the {kind} for `{name}` holds what no header can")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

fn note(line: &str) {
    let _ = writeln!(std::io::stderr(), "bridge: {line}");
}

/// With no shell, since the address is the server's word. Its output would land among the messages.
fn open_browser(page: &str) {
    note(&format!("log in at {page}"));
    let usual: &[&str] = match std::env::consts::OS {
        "macos" => &["open"],
        "windows" => &["rundll32", "url.dll,FileProtocolHandler"],
        _ => &["xdg-open"],
    };
    let own = std::env::var("BROWSER").ok().filter(|program| !program.is_empty());
    let words = own.as_deref().map_or(usual.to_vec(), |program| vec![program]);
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .arg(page)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // The user can also open the printed address.
    std::thread::spawn(move || command.status());
}

/// The error is a predicate for the file.
fn value_in(file: &Path) -> Result<String, String> {
    let text = std::fs::File::open(file)
        .and_then(|all| std::io::read_to_string(all.take(MAX_HEADER_BYTES + 1)));
    let text = text.map_err(|error| format!("cannot be read: {error}"))?;
    if text.len() as u64 > MAX_HEADER_BYTES {
        return Err(format!("is larger than {MAX_HEADER_BYTES} bytes"));
    }
    check_private(file).map_err(|cause| format!("holds a key, and {cause}"))?;
    Ok(text.trim_start_matches('\u{feff}').trim().into())
}

#[cfg(unix)]
fn check_private(file: &Path) -> Result<(), &'static str> {
    use std::os::unix::fs::PermissionsExt;
    let allows = |path: &Path, bits| {
        path.metadata().is_ok_and(|about| about.permissions().mode() & bits != 0)
    };
    let file = file.canonicalize().unwrap_or(file.into());
    match allows(&file, 0o044) && file.ancestors().skip(1).all(|folder| allows(folder, 0o011)) {
        true => Err("other users can read it. Make it private with `chmod 600`"),
        false => Ok(()),
    }
}

#[cfg(not(unix))]
fn check_private(_: &Path) -> Result<(), &'static str> {
    Ok(())
}

/// A host that will not wait for its stdio server sends it a signal.
fn stop_at_signals(stop: &CancellationToken) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, stop) = (signal(SignalKind::terminate())?, stop.clone());
        tokio::spawn(async move { terminate.recv().await.inspect(|()| stop.cancel()) });
    }
    let stop = stop.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.inspect(|()| stop.cancel()) });
    Ok(())
}
