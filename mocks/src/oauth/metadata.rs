//! The documents from which a host learns where to log in.

use serde_json::{Value, json};

use crate::current::{Clients, Destination, Document, Oauth};
use crate::server::Addresses;

pub(crate) const OF_RESOURCE: &str = "/.well-known/oauth-protected-resource";

pub(crate) fn name_at(origin: Destination, oauth: &Oauth, addresses: &Addresses) -> String {
    let has_tenant = oauth.document.is_some_and(|document| document != Document::Openid);
    format!("{}{}", addresses.origin(origin), if has_tenant { "/tenant" } else { "" })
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
        "issuer": name_at(oauth.at, oauth, addresses),
        "authorization_endpoint": format!("{origin}/oauth/authorize"),
        "token_endpoint": format!("{origin}/oauth/token"),
        "revocation_endpoint": format!("{origin}/oauth/revoke"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_methods_supported": [secret_goes, "none"],
        "code_challenge_methods_supported": ["S256"],
    });
    let mut set = |key: &str, value: Value| document[key] = value;
    if oauth.clients != Some(Clients::PreRegistered) {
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
