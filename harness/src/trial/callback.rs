//! Takes a login's answer to the host's listener, as a browser would, and journals what the host shows of it.

use std::net::{IpAddr, Ipv4Addr};

use hostcheck_mocks::current::{
    CallbackListener, CallbackPage, ERROR_WORDS, Entry, Event, Journal,
};
use reqwest::redirect::Policy;
use tokio::time::{sleep, timeout};
use url::{Host, Url};

use super::launch::{Launch, STDOUT_FILE};
use crate::capture::{Channel, Closed, Mark};
use crate::limits::{LATE_LISTENER, LOGIN_END};
use crate::platform;
use crate::sandbox::POLL_INTERVAL;

/// The rest of a longer page is not read.
const MAX_PAGE_BYTES: usize = 2 * 1024 * 1024;
const MAX_PRINTED_BYTES: u64 = 64 * 1024 * 1024;
const MAX_REDIRECTS: usize = 5;

/// For each answer that the issuer of `journal` holds back. A host may try the login page itself
/// before it listens. `host` marks the host's processes.
pub async fn read_when_due(journal: &Journal, host: Mark) {
    for number in 0.. {
        let due_in = |entries: &[Entry]| {
            let mut all = entries.iter().filter_map(|entry| match &entry.event {
                Event::CallbackDue { address } => Some(address),
                _ => None,
            });
            all.nth(number).cloned()
        };
        journal.until(|entries| due_in(entries).is_some()).await;
        let listener = match journal.read(due_in).and_then(|address| address.parse().ok()) {
            Some(callback) => listener_at(callback, host).await,
            None => CallbackListener::Nobody,
        };
        journal.record(Event::CallbackRead(listener));
    }
}

async fn listener_at(callback: Url, host: Mark) -> CallbackListener {
    let is_here = match callback.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.is_loopback() || ip.is_unspecified(),
        None => false,
    };
    let Some(port) = callback.port_or_known_default().filter(|_| is_here) else {
        return CallbackListener::Nobody;
    };
    // Some hosts listen only after they have shown the page.
    let listens = async {
        loop {
            match own_addresses_at(port, host) {
                Some(addresses) => return addresses,
                None => sleep(POLL_INTERVAL).await,
            }
        }
    };
    tokio::select! {
        addresses = listens => {
            let page = timeout(LOGIN_END, page_at(callback, addresses[0])).await;
            CallbackListener::Host { addresses, page: page.ok().flatten() }
        }
        () = host.out_of_time(LATE_LISTENER, false) => {
            match platform::is_port_taken((Ipv4Addr::LOCALHOST, port).into(), true) {
                true => CallbackListener::Unknown,
                false => CallbackListener::Nobody,
            }
        }
    }
}

/// `None` unless the host listens on `port`, and nobody else does.
fn own_addresses_at(port: u16, host: Mark) -> Option<Vec<IpAddr>> {
    let mut sockets = platform::listening_sockets();
    sockets.retain(|socket| socket.is_tcp && socket.address.port() == port);
    let are_own = !sockets.is_empty() && sockets.iter().all(|one| host.holds_socket(one.inode));
    are_own.then(|| sockets.iter().map(|socket| socket.address.ip().to_canonical()).collect())
}

/// The last page, after the redirects that stay at the listener. `None` if it cannot be read.
async fn page_at(callback: Url, listens_at: IpAddr) -> Option<CallbackPage> {
    let origin = callback.origin();
    let stays = Policy::custom(move |hop| {
        match hop.url().origin() == origin && hop.previous().len() < MAX_REDIRECTS {
            true => hop.follow(),
            false => hop.stop(),
        }
    });
    // A browser tries `localhost` in both families, whatever this machine's name table says.
    let client =
        crate::hosts::browser_builder().no_proxy().resolve("localhost", (listens_at, 0).into());
    // A listener's certificate can only be its own make, and a user would accept it.
    let client = client.redirect(stays).tls_danger_accept_invalid_certs(true).build().ok()?;
    let mut answer =
        match client.get(callback.clone()).header("accept", "text/html,*/*").send().await {
            Ok(answer) => answer,
            Err(error) if error.is_connect() && error.url() == Some(&callback) => return None,
            // A listener that hangs up has shown nothing.
            Err(_) => return Some(CallbackPage::default()),
        };
    let header = |name| answer.headers().get(name).and_then(|value| value.to_str().ok());
    let (content_type, is_gzip) = (
        header("content-type").map(String::from),
        match header("content-encoding") {
            None | Some("identity") => false,
            Some("gzip") => true,
            Some(_) => return None,
        },
    );
    let mut body = Vec::new();
    while body.len() < MAX_PAGE_BYTES
        && let Ok(Some(chunk)) = answer.chunk().await
    {
        body.extend(chunk);
    }
    if is_gzip {
        body = hostcheck_search::unpacked(&body, MAX_PAGE_BYTES as u64)?;
    }
    Some(CallbackPage { content_type, body: String::from_utf8_lossy(&body).into() })
}

/// Journals for each trial whether the host printed the text of its issuer's error.
pub fn note_printed_errors(launch: &Launch, closed: &Closed) {
    let was_told = |entries: &[Entry]| {
        entries.iter().any(|entry| matches!(entry.event, Event::CallbackDue { .. }))
    };
    let stages = Vec::from_iter(launch.stages.iter().filter(|stage| stage.journal.read(was_told)));
    let stdout = launch.folders.root().join(STDOUT_FILE);
    for stream in closed.recorded.streams.iter().filter(|_| !stages.is_empty()) {
        match stream.to {
            Channel::Terminal => {}
            Channel::File { file, .. } if closed.files.all[file].name() == stdout => {}
            _ => continue,
        }
        let bytes = closed.recorded.start_of(stream, MAX_PRINTED_BYTES);
        let text = String::from_utf8_lossy(&bytes);
        for stage in &stages {
            if stage.issuer_ports().any(|port| text.contains(&format!("{ERROR_WORDS} {port}"))) {
                stage.journal.record(Event::ErrorPrinted);
            }
        }
    }
}
