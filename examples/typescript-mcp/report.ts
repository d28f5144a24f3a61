// Wraps an MCP tool's handler, so that a failure is filed through `resolverd report`, which scrubs it.
// The caller is told the report's id and any known answer. If resolverd is missing or slow, it still gets the error.
// No shell reads the message, and the tool's arguments are not sent.
import { execFile } from "node:child_process";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";

type Filed = { error_id?: string; known_answer?: string | null };

function file(tool: string, error: Error): Promise<Filed> {
  const args = ["report", "--no-wait", "--json", "--stack-trace-file=-", `--command=${tool}`];
  // A client starts its servers in any folder, so this file's own says which repo it is.
  const options = { cwd: new URL(".", import.meta.url), timeout: 10_000 };
  return new Promise<Filed>((done) => {
    const child = execFile("resolverd", [...args, `--message=${String(error).slice(0, 4000)}`], options, (failed, out) =>
      done(failed ? {} : JSON.parse(out)),
    );
    child.stdin?.on("error", () => {}).end(error.stack);
  }).catch(() => ({}));
}

export function reported<A>(tool: string, handler: (args: A) => Promise<CallToolResult>) {
  return async (args: A): Promise<CallToolResult> => {
    try {
      return await handler(args);
    } catch (thrown) {
      const error = thrown instanceof Error ? thrown : new Error(String(thrown));
      const filed = await file(tool, error);
      const lines = [String(error)];
      if (filed.error_id) lines.push(`Reported. For the fix: resolverd wait ${filed.error_id}`);
      if (filed.known_answer) lines.push(`Known answer: ${filed.known_answer}`);
      return { isError: true, content: [{ type: "text", text: lines.join("\n") }] };
    }
  };
}
