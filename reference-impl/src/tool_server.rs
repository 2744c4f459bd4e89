//! A small `rmcp` server whose one tool is guarded by an entitlement.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::entitlement::Guard;

/// Offers `access_report`, which names the caller's access levels or refuses.
#[derive(Debug, Default)]
pub struct ToolServer {
    guard: Guard,
}

impl ToolServer {
    /// The name of its tool.
    pub const TOOL: &str = "access_report";

    /// A server that trusts `guard`.
    pub fn new(guard: Guard) -> Self {
        Self { guard }
    }

    /// Serves on stdio until the host closes it.
    pub async fn serve_stdio(self) -> std::io::Result<()> {
        let running = self.serve(rmcp::transport::stdio()).await.map_err(std::io::Error::other)?;
        Ok(running.waiting().await.map(drop)?)
    }
}

impl ServerHandler for ToolServer {
    fn get_info(&self) -> ServerConfig {
        let identity =
            rmcp::model::Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(identity)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let no_arguments = serde_json::Map::from_iter([("type".into(), "object".into())]);
        let tool = Tool::new(Self::TOOL, "Names the caller's access levels.", no_arguments);
        Ok(ListToolsResult::with_all_items(vec![self.guard.request_for(tool)]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != Self::TOOL {
            return Err(ErrorData::invalid_params("no such tool", None));
        }
        let result = match self.guard.check(&context.meta) {
            Ok(grants) => CallToolResult::success(vec![ContentBlock::text(
                serde_json::json!(grants).to_string(),
            )]),
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.to_string())]),
        };
        Ok(result.into())
    }
}
