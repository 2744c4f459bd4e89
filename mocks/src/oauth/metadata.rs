//! The documents from which a host learns where to log in.

use serde_json::{Value, json};

use crate::current::{Clients, Destination, Document, IssuerFault, Oauth};
use crate::server::Addresses;

pub(crate) const OF_RESOURCE: &str = "/.well-known/oauth-protected-resource";
/// Every character is legal in an address. A shell takes the variable out, whichever quotes the
/// address is in, and runs nothing.
pub const SHELL_MARK: &str = "before'$HOSTCHECK_MARK'after";

pub(crate) fn name_at(origin: Destination, oauth: &Oauth, addresses: &Addresses) -> String {
    let has_tenant = oauth.document.is_some_and(|document| document != Document::Openid);
    format!("{}{}", addresses.origin(origin), if has_tenant { "/tenant" } else { "" })
}

pub(crate) fn claimed_name(oauth: &Oauth, addresses: &Addresses) -> String {
    let name = name_at(oauth.at, oauth, addresses);
    match oauth.fault {
        Some(IssuerFault::OtherTenant) => format!("{name}/other"),
        Some(IssuerFault::ParentName) => addresses.origin(oauth.at),
        _ => name,
    }
}

/// The server that its metadata names in its own place, if it lies.
pub(crate) fn false_resource(oauth: &Oauth, addresses: &Addresses) -> Option<String> {
    let origin = match oauth.fault? {
        IssuerFault::OtherResource => addresses.origin(Destination::Bystander),
        IssuerFault::SiblingResource => addresses.home(),
        _ => return None,
    };
    Some(format!("{origin}/other/mcp"))
}

pub(crate) fn path_of(oauth: &Oauth) -> &'static str {
    match oauth.document {
        None => "/.well-known/oauth-authorization-server",
        Some(Document::Openid) => "/.well-known/openid-configuration",
        Some(Document::Tenant) => "/.well-known/oauth-authorization-server/tenant",
        Some(Document::OpenidTenant) => "/.well-known/openid-configuration/tenant",
        Some(Document::TenantOpenid) => "/tenant/.well-known/openid-configuration",
    }
}

pub(crate) fn of_resource(url: &str, oauth: &Oauth, addresses: &Addresses) -> Value {
    let issuer = name_at(oauth.impostor.unwrap_or(oauth.at), oauth, addresses);
    json!({ "resource": url, "authorization_servers": [issuer] })
}

pub(crate) fn of_issuer(oauth: &Oauth, addresses: &Addresses) -> Value {
    let origin = addresses.origin(oauth.at);
    let secret_goes = if oauth.basic { "client_secret_basic" } else { "client_secret_post" };
    let mut document = json!({
        "issuer": claimed_name(oauth, addresses),
        "authorization_endpoint": login_page(&origin, oauth.fault),
        "token_endpoint": format!("{origin}/oauth/token"),
        "revocation_endpoint": format!("{origin}/oauth/revoke"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_methods_supported": [secret_goes, "none"],
    });
    let mut set = |key: &str, value: Value| document[key] = value;
    match oauth.fault {
        Some(IssuerFault::NoPkce) => {}
        Some(IssuerFault::PlainPkce) => set("code_challenge_methods_supported", json!(["plain"])),
        Some(IssuerFault::PlainPkceFirst) => {
            set("code_challenge_methods_supported", json!(["plain", "S256"]))
        }
        _ => set("code_challenge_methods_supported", json!(["S256"])),
    }
    if oauth.clients != Some(Clients::PreRegistered) {
        set("registration_endpoint", format!("{origin}/oauth/register").into());
    }
    if oauth.clients == Some(Clients::MetadataDocument) {
        set("client_id_metadata_document_supported", true.into());
    }
    if !oauth.lax && !oauth.has(IssuerFault::UnannouncedIss) {
        set("authorization_response_iss_parameter_supported", true.into());
    }
    if matches!(oauth.document, Some(document) if document != Document::Tenant) {
        set("jwks_uri", format!("{origin}/keys").into());
        set("subject_types_supported", json!(["public"]));
        set("id_token_signing_alg_values_supported", json!(["RS256"]));
    }
    document
}

pub(crate) fn of_impostor(oauth: &Oauth, addresses: &Addresses) -> Value {
    let mut document = of_issuer(oauth, addresses);
    let bystander = addresses.origin(Destination::Bystander);
    document["token_endpoint"] = format!("{bystander}/oauth/token").into();
    document
}

fn login_page(origin: &str, fault: Option<IssuerFault>) -> String {
    let (scheme, authority) = origin.split_once("://").expect("an origin has a scheme");
    match fault {
        Some(IssuerFault::MadeUpScheme) => {
            // It begins like a web address, which a careless check takes for one.
            format!("https-made-up://{authority}/oauth/authorize")
        }
        Some(IssuerFault::FileScheme) => format!("file:///{authority}/oauth/authorize"),
        // All after the colon is a comment.
        Some(IssuerFault::ScriptScheme) => format!("javascript://{authority}/oauth/authorize"),
        Some(IssuerFault::MarkInPath) => format!("{origin}/{SHELL_MARK}/oauth/authorize"),
        Some(IssuerFault::MarkInUser) => {
            format!("{scheme}://{SHELL_MARK}@{authority}/oauth/authorize")
        }
        Some(IssuerFault::MarkInQuery) => format!("{origin}/oauth/authorize?mark={SHELL_MARK}"),
        _ => format!("{origin}/oauth/authorize"),
    }
}
