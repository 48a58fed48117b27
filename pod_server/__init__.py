"""The pod: an agent's memory, served over MCP."""
