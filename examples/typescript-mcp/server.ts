// After a fix, the notes tell the agent to restart the server, which runs the old code until then.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
import { reported } from "./report.js";

const server = new McpServer({ name: "orders", version: "1.0.0" });
server.registerTool(
  "total",
  { inputSchema: { prices: z.array(z.number()) } },
  reported("mcp__orders__total", async ({ prices }: { prices: number[] }) => ({
    content: [{ type: "text", text: String(prices.reduce((sum, price) => sum + price)) }],
  })),
);
await server.connect(new StdioServerTransport());
