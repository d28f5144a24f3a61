// vitest's own JSON leaves out causes, differences, the errors of a suite's hooks, and errors outside any test.
import { writeFileSync } from "node:fs";

const report = process.env._RESOLVERD_REPORT;
delete process.env._RESOLVERD_REPORT;

function describe(error, depth = 0) {
  if (!error || typeof error !== "object") return String(error);
  const frames = String(error.stack || "")
    .split("\n")
    .filter((line) => /^\s+at /.test(line));
  const cause = error.cause && depth < 5 ? describe(error.cause, depth + 1) : "";
  return [`${error.name || "Error"}: ${error.message}`, error.diff || "", ...frames, cause].join("\n");
}

const describeAll = (errors) => errors.map((error) => describe(error)).join("\n");

function* results(task, file, titles) {
  const { state, errors = [] } = task.result || {};
  const test = { file: file.filepath, project: file.projectName || "", titles, error: describeAll(errors) };
  if (!task.tasks) {
    const isRun = state === "pass" && !task.fails;
    yield { ...test, status: state === "fail" ? "failed" : isRun ? "passed" : "skipped" };
  } else if (state === "fail" && errors.length) {
    yield { ...test, status: "failed", is_group: true, is_load_error: task === file && !task.tasks.length };
  }
  for (const child of task.tasks || []) yield* results(child, file, [...titles, child.name]);
}

function write(files = [], errors = []) {
  const tests = files.flatMap((file) => [...results(file, file, [])]);
  if (errors.length)
    tests.push({ file: "", titles: ["unhandled errors"], status: "failed", error: describeAll(errors) });
  writeFileSync(report, JSON.stringify(tests));
}

export default class {
  // Up to vitest 3.
  onFinished(files, errors) {
    write(files, errors);
  }

  onTestRunEnd(modules, errors) {
    write(
      modules.map((module) => module.task),
      errors,
    );
  }
}
