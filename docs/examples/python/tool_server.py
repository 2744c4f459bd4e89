"""A tool that acts only on a granted entitlement, on the official Python SDK."""

from typing import Any, Literal

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, ValidationError

ENTITLEMENT = "cyber_trusted_access"


class Grant(BaseModel, strict=True):
    level: str
    source: str


class Access(BaseModel, strict=True):
    schemaVersion: Literal[1]
    status: str
    grants: list[Grant]
    stale: Literal[False]


def is_allowed(context: Any) -> bool:
    try:
        access = Access.model_validate(context["entitlements"][ENTITLEMENT])
    except (KeyError, TypeError, ValidationError):
        return False
    return context.get("schemaVersion") == 1 and access.status == "granted" and bool(access.grants)


server = MCPServer("python-tool", version="1")


@server.tool(
    annotations=ToolAnnotations(read_only_hint=True),
    meta={"openai/requestedEntitlements": [ENTITLEMENT]},
)
def report(call: Context) -> str:
    """Gives a report that needs the entitlement."""
    meta = call.request_context.meta or {}
    if not is_allowed(meta.get("openai/entitlementContext")):
        raise ToolError("the entitlement is not granted")
    return "the report"


if __name__ == "__main__":
    server.run()
