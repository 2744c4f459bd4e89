//! The smallest loop that lets a model call tools, over the Responses wire format.

use futures::StreamExt;
use rmcp::model::JsonObject;
use serde_json::{Value, json};

use crate::events::events_of_any_type;
use crate::{Error, Host, HttpError};

const MAX_ROUNDS: usize = 8;
const NAMESPACE_PREFIX: &str = "mcp__";

impl Host {
    /// Lets the configured model answer `prompt` with the tools of the connected servers.
    ///
    /// It does not ask the user before a call.
    pub async fn ask(&self, prompt: &str) -> Result<String, Error> {
        let mut input = vec![json!({ "role": "user", "content": prompt })];
        for _ in 0..MAX_ROUNDS {
            let items = self.respond(&input).await?;
            input.extend(items.iter().cloned());
            let calls: Vec<_> =
                items.iter().filter(|item| item["type"] == "function_call").collect();
            if calls.is_empty() {
                return Ok(items
                    .iter()
                    .filter_map(|item| item["content"][0]["text"].as_str())
                    .collect());
            }
            for call in calls {
                let output =
                    self.call_for_model(call).await.unwrap_or_else(|error| error.to_string());
                input.push(json!({ "type": "function_call_output", "call_id": call["call_id"], "output": output }));
            }
        }
        Err(Error::Model("it did not stop calling tools"))
    }

    /// The model supplies arguments and nothing else: a `_meta` among them stays an argument.
    async fn call_for_model(&self, call: &Value) -> Result<String, Error> {
        let text = |key| call[key].as_str().unwrap_or_default();
        let server = text("namespace").strip_prefix(NAMESPACE_PREFIX).unwrap_or_default();
        let arguments = serde_json::from_str(text("arguments"))
            .or(Err(Error::Model("its arguments are no JSON object")))?;
        let result = self.call(server, text("name"), Some(arguments), JsonObject::new()).await?;
        Ok(json!(result.content).to_string())
    }

    async fn respond(&self, input: &[Value]) -> Result<Vec<Value>, Error> {
        let model = self.config.model.as_ref().ok_or(Error::NotConfigured("`[model]`"))?;
        let body = json!({ "model": model.name, "input": input, "tools": self.namespaces(), "stream": true });
        let client = self.embedding.network.client_for(&model.url)?;
        let response = client.post(model.url.clone()).json(&body).send().await;
        let response =
            response.and_then(reqwest::Response::error_for_status).map_err(HttpError::from)?;
        let mut events = events_of_any_type(response);
        let mut items = Vec::new();
        while let Some(event) = events.next().await {
            let data = event.or(Err(Error::Model("its stream broke")))?.data.unwrap_or_default();
            let mut event: Value = serde_json::from_str(&data).unwrap_or_default();
            if event["type"] == "response.output_item.done" {
                items.push(event["item"].take());
            }
        }
        Ok(items)
    }

    fn namespaces(&self) -> Vec<Value> {
        let namespace = |server| {
            let tools = self.tools(server).ok()?;
            let functions = tools.iter().map(|tool| {
                json!({ "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.input_schema })
            });
            let name = format!("{NAMESPACE_PREFIX}{server}");
            Some(
                json!({ "type": "namespace", "name": name, "tools": functions.collect::<Value>() }),
            )
        };
        self.servers().filter_map(namespace).collect()
    }
}
