//! The documents from which a host learns where to log in.

use serde_json::{Value, json};

use super::clients::authentication_at;
use crate::current::{Clients, Destination, Document, Oauth, Quirk};
use crate::server::Addresses;

pub(crate) const OF_RESOURCE: &str = "/.well-known/oauth-protected-resource";
pub(super) const OWN_QUERY: &str = "policy=sign-in";
pub(crate) const OTHER_TENANT: &str = "/other-tenant";

pub(crate) fn name_at(origin: Destination, oauth: &Oauth, addresses: &Addresses) -> String {
    let has_tenant = oauth.document.is_some_and(|document| document != Document::Openid);
    let path = if has_tenant { "/tenant" } else { own_folder(oauth) };
    format!("{}{path}{}", addresses.origin(origin), if oauth.trailing_slash { "/" } else { "" })
}

/// The path that its endpoints begin with.
fn own_folder(oauth: &Oauth) -> &'static str {
    if oauth.other_tenant { OTHER_TENANT } else { "" }
}

/// Whether `path` asks for the issuer's metadata.
pub(crate) fn is_asked_at(path: &str, oauth: &Oauth) -> bool {
    let end = [path_of(oauth), own_folder(oauth)].concat();
    path.trim_end_matches('/').ends_with(&end) && !path.contains("//")
}

fn path_of(oauth: &Oauth) -> &'static str {
    match oauth.document {
        None => "/.well-known/oauth-authorization-server",
        Some(Document::Openid) => "/.well-known/openid-configuration",
        Some(Document::Tenant) => "/.well-known/oauth-authorization-server/tenant",
        Some(Document::OpenidTenant) => "/.well-known/openid-configuration/tenant",
        Some(Document::TenantOpenid) => "/tenant/.well-known/openid-configuration",
    }
}

pub(crate) fn of_resource(
    url: &str,
    scope: &[&str],
    oauth: &Oauth,
    addresses: &Addresses,
) -> Value {
    let issuer = name_at(oauth.impostor.unwrap_or(oauth.at), oauth, addresses);
    let mut document = json!({ "resource": url, "authorization_servers": [issuer] });
    if !scope.is_empty() {
        document["scopes_supported"] = scope.into();
    }
    document
}

pub(crate) fn of_issuer(oauth: &Oauth, addresses: &Addresses) -> Value {
    let origin = addresses.origin(oauth.at) + own_folder(oauth);
    let mut authentications = vec![authentication_at(oauth), "none"];
    authentications.dedup();
    let query = if oauth.has(Quirk::QueryInEndpoints) { &format!("?{OWN_QUERY}") } else { "" };
    let mut document = json!({
        "issuer": name_at(oauth.at, oauth, addresses),
        "authorization_endpoint": format!("{origin}/oauth/authorize{query}"),
        "token_endpoint": format!("{origin}/oauth/token{query}"),
        "revocation_endpoint": format!("{origin}/oauth/revoke"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_methods_supported": authentications,
        "code_challenge_methods_supported": ["S256"],
    });
    let mut set = |key: &str, value: Value| document[key] = value;
    if oauth.is_for_machine() {
        set("grant_types_supported", json!(["client_credentials"]));
    }
    if let Some(scope) = oauth.scope_of_issuer() {
        set("scopes_supported", json!(scope));
    }
    if !oauth.has_configured_client() {
        set("registration_endpoint", format!("{origin}/oauth/register").into());
    }
    if oauth.clients == Some(Clients::MetadataDocument) {
        set("client_id_metadata_document_supported", true.into());
    }
    if !oauth.lax {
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
