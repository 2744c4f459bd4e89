//! A stdio server whose tool acts only on a granted entitlement.
//!
//! `hostcheck consumer --tool report -- target/debug/examples/guard_tool`

use hostcheck_reference::entitlement::Guard;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, JsonObject,
    ListToolsResult, PaginatedRequestParams, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

struct Reports(Guard);

impl ServerHandler for Reports {
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = Tool::new("report", "Gives the report.", JsonObject::new());
        Ok(ListToolsResult::with_all_items(vec![self.0.request_for(tool)]))
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        call: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let refuse = |why: String| ErrorData::invalid_request(why, None);
        self.0.check(&call.meta).map_err(|refusal| refuse(refusal.to_string()))?;
        Ok(CallToolResult::success(vec![ContentBlock::text("the report")]).into())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    Reports(Guard::default()).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
