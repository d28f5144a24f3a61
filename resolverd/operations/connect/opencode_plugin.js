// Written by `resolverd connect opencode`, which overwrites any edits. With `--remove` it deletes this file.
// It shows resolverd each shell command's result and each failed MCP call, and gives the model the answer.
import { spawn } from "node:child_process";

const COMMAND = ["resolverd", "agent-hook", "opencode"];
const TIMEOUT_MS = 60000;

// Resolves to the hook's words for the model, or to "" if it has none or anything goes wrong.
async function ask(payload) {
  let timer;
  try {
    const input = JSON.stringify(payload);
    const printed = await new Promise((resolve, reject) => {
      const child = spawn(COMMAND[0], COMMAND.slice(1), { stdio: ["pipe", "pipe", "ignore"] });
      const chunks = [];
      timer = setTimeout(() => {
        child.kill("SIGKILL");
        child.stdout.destroy();
        reject(new Error("timed out"));
      }, TIMEOUT_MS);
      child.on("error", reject);
      child.on("close", () => resolve(Buffer.concat(chunks).toString()));
      child.stdout.on("data", (chunk) => chunks.push(chunk));
      // The hook may exit without reading all of its input.
      child.stdin.on("error", () => {});
      child.stdin.end(input);
    });
    const text = JSON.parse(printed).hookSpecificOutput.additionalContext;
    return typeof text === "string" ? text : "";
  } catch {
    return "";
  } finally {
    clearTimeout(timer);
  }
}

const followedBy = (text, answer) => (answer ? `${text}\n\n${answer}` : text);
const keyOf = (part) => `${part.sessionID} ${part.callID}`;
const hasFailed = (part) => part?.type === "tool" && part.state?.status === "error";

// An error thrown from here would fail the agent's tool call or request.
const quietly = (callback) => (...values) => callback(...values).catch(() => {});

// opencode takes every export for a plugin, so this is the only one.
export const Resolverd = async ({ directory }) => {
  if (process.env.RESOLVERD_RUN) return {};
  // Each failed MCP call: its session, the promise of its answer, and the callback that carries that to the model.
  const failures = new Map();

  return {
    // A failed MCP call shows only here, where nothing can be answered. Its tool is named SERVER_TOOL.
    event: quietly(async ({ event }) => {
      const part = event.type === "message.part.updated" ? event.properties.part : undefined;
      if (!hasFailed(part) || !part.tool.includes("_") || failures.has(keyOf(part))) return;
      failures.set(keyOf(part), { session: part.sessionID, answer: ask({ ...event, cwd: directory }) });
    }),

    // This runs before each request to the model. What it changes is not stored, so the answer is added every time.
    "experimental.chat.messages.transform": quietly(async (_input, { messages }) => {
      for (const { parts } of messages) {
        for (const [index, part] of parts.entries()) {
          const failure = hasFailed(part) && failures.get(keyOf(part));
          if (!failure || failure.carrier === "result") continue;
          failure.carrier = "request";
          const error = followedBy(part.state.error, await failure.answer);
          parts[index] = { ...part, state: { ...part.state, error } };
        }
      }
    }),

    "tool.execute.after": quietly(async (input, output) => {
      if (typeof output.output !== "string") return;
      if (input.tool === "bash") {
        const answer = await ask({ input, output, cwd: directory });
        output.output = followedBy(output.output, answer);
      }
      // The callback above is experimental. If it has not carried an answer, the session's next result does.
      for (const failure of failures.values()) {
        if (failure.carrier || failure.session !== input.sessionID) continue;
        failure.carrier = "result";
        const answer = await failure.answer;
        output.output = followedBy(output.output, answer);
      }
    }),
  };
};
