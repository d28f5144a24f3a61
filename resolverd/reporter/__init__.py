"""Filing a report and waiting for its answer: the one implementation behind the commands, the client and MCP."""
