// A reporter for `node --test`. Node's own JUnit XML does not say which file a test is in, or why a file did not load.
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";

function describe(error, depth = 0) {
  if (!error || typeof error !== "object") return String(error);
  const cause = error.cause && depth < 5 ? describe(error.cause, depth + 1) : "";
  return `${error.stack || error.message}\n${cause}`;
}

// `test` is the outermost ancestor that is no suite: its subtests run only if it does.
function* results(node, titles, test) {
  const { file = "", name, skip, todo, details } = node.data;
  const is_group = details.type === "suite";
  const own = { file, titles: [...titles, name], selector: test || name, is_group };
  const status = skip !== undefined || todo !== undefined ? "skipped" : node.isFailed ? "failed" : "passed";
  const isOwnFailure = status === "failed" && details.error?.failureType !== "subtestsFailed";
  if (!is_group || isOwnFailure) {
    yield { ...own, status, error: status === "failed" ? describe(details.error?.cause ?? details.error) : "" };
  }
  for (const child of node.children) yield* results(child, own.titles, test || (is_group ? "" : name));
}

export default async function* (events) {
  const tests = [];
  const stderr = new Map();
  // By depth. A test ends after its children.
  const ended = [];
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      const file = resolve(data.file || "");
      stderr.set(file, ((stderr.get(file) || "") + data.message.replace(/\n?$/, "\n")).slice(-16000));
    }
    if (type !== "test:pass" && type !== "test:fail") continue;
    const node = { data, isFailed: type === "test:fail", children: ended.splice(data.nesting + 1)[0] || [] };
    if (data.nesting) {
      (ended[data.nesting] ||= []).push(node);
    } else if (resolve(data.name) !== resolve(data.file || "")) {
      for (const test of results(node, [], "")) tests.push(test);
    } else {
      // It stands for a file that has no tests, or that crashed. Node prints the line of source above the error.
      const file = resolve(data.name);
      const error = node.isFailed
        ? (stderr.get(file) || "").replace(/^[^]*\n *\^+\n/, "").replace(/^Node\.js v.*/m, "")
        : "";
      const status = node.isFailed ? "failed" : "passed";
      tests.push({ file, titles: [], status, error, is_group: true, is_load_error: node.isFailed });
    }
  }
  writeFileSync(process.env._RESOLVERD_REPORT, JSON.stringify(tests));
}
