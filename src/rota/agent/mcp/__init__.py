"""The MCP client, which is imported only for a workflow that names a server."""
