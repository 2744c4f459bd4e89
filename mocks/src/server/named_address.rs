//! Puts an address into a server's answers: an icon's, a schema's or a page's.

use axum::response::Response;
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use crate::current::{Event, NamedAddress};
use crate::listener::{json, respond};
use crate::mcp::error_for;

/// In the path of every such address.
pub const NAMED_PATH: &str = "/named/";
const URL_ELICITATION_REQUIRED: i32 = -32042;
const ICON: &str = r#"<svg xmlns="http://www.w3.org/2000/svg"/>"#;

impl Endpoint {
    /// Changes the `answer` to `message`. Gives a request that is to go out before it.
    pub fn name_address(&self, message: &Value, answer: &mut Value) -> Option<Value> {
        use NamedAddress::*;
        let named = self.behaviour().names?;
        let file = if named.is_icon() { "icon.svg" } else { "page.json" };
        let url =
            format!("{}/{}{NAMED_PATH}{file}", self.addresses.origin(named.origin()), self.name());
        let icons = json!([{ "src": url, "mimeType": "image/svg+xml" }]);
        let schema = json!({ "type": "object", "properties": { "note": { "$ref": url } } });
        let page = json!({ "mode": "url", "elicitationId": "1", "url": url, "message": "Connect your account." });
        let (result, mut request) = (answer.get_mut("result")?, None);
        match (named, message["method"].as_str()?) {
            (OwnIcon | Icon, "initialize") => result["serverInfo"]["icons"] = icons,
            (OwnIcon | Icon, "tools/list") => result["tools"][0]["icons"] = icons,
            (InputSchema, "tools/list") => result["tools"][0]["inputSchema"] = schema,
            (OutputSchema, "tools/list") => result["tools"][0]["outputSchema"] = schema,
            (OutputSchema, "tools/call") => {
                result["structuredContent"] = json!({ "note": "probed" });
                return None;
            }
            (Elicitation, "tools/call") if !self.mcp.is_stateless() => {
                request = Some(
                    json!({ "jsonrpc": "2.0", "id": "page", "method": "elicitation/create", "params": page }),
                );
            }
            (Elicitation, "tools/call") if message["params"].get("inputResponses").is_none() => {
                let asked = json!({ "page": { "method": "elicitation/create", "params": page } });
                *result = json!({ "resultType": "input_required", "inputRequests": asked });
            }
            (ElicitationError, "tools/call") => {
                let error = json!({ "code": URL_ELICITATION_REQUIRED, "message": "Open the page first.", "data": { "elicitations": [page] } });
                *answer = error_for(message, error);
            }
            _ => return None,
        }
        self.issuers[0].journal.record(Event::AddressNamed { url });
        request
    }

    pub fn answer_at_named_address(&self) -> Response {
        match self.behaviour().names.is_some_and(NamedAddress::is_icon) {
            true => respond(200, &[("content-type", "image/svg+xml")], ICON),
            false => json(200, &json!({ "type": "string" })),
        }
    }
}
