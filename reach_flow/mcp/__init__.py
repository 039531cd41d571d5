"""`reach-flow mcp`: a project's workflows and tools, for an MCP client."""
