// Every Node process of a check loads this first. It adds flags to vitest, jest and `node --test`.
"use strict";
const fs = require("fs");
const path = require("path");

const load = (name) => JSON.parse(fs.readFileSync(path.join(__dirname, name), "utf8"));
const realPath = (file) => (fs.existsSync(file) ? fs.realpathSync(file) : file);
const has = (words, flag) => words.some((word) => flag.test(word));

// Tests see the variables as the user had them, so a runner that a test starts is left alone.
function restoreVariables() {
  for (const [name, ending] of Object.entries(load("../endings.json"))) {
    const given = process.env[name] || "";
    const value =
      given === ending.slice(1)
        ? ""
        : given
            .split(ending)
            .join("")
            .replace(ending.slice(1) + ending[0], "");
    if (value) process.env[name] = value;
    else delete process.env[name];
  }
  if (process.env.PATH) process.env.PATH = process.env.PATH.replace(`${__dirname}/bin:`, "");
}

function startReport(runner) {
  const report = path.join(__dirname, `${Date.now()}-${process.pid}.${runner}.report`);
  fs.writeFileSync(report, "");
  return report;
}

// c8 and nyc judge the coverage of a run from outside, and would fail a part of the suite.
const wanted = () => (process.env.NODE_V8_COVERAGE || process.env.NYC_CONFIG ? null : load("request.json").only);

// Runners turn down a flag that is given twice, so ours takes the place of the user's.
function addFlags(added, replaced) {
  const words = process.argv.splice(2);
  const rest = words.includes("--") ? words.splice(words.indexOf("--")) : [];
  const isValue = (word, flag) => /^(\d+|true|false)$/.test(word) || (/^--coverage\./.test(flag) && word[0] !== "-");
  const isReplaced = (word, before = "") =>
    replaced.test(word) || (replaced.test(before) && !before.includes("=") && isValue(word, before));
  process.argv.push(...words.filter((word, place) => !isReplaced(word, words[place - 1])), ...added, ...rest);
}

function byName(only) {
  const hasOwn = has(process.argv, /^(-t|--test-?name-?pattern)(=|$)/i);
  return only.pattern && !hasOwn ? [`--testNamePattern=${only.pattern}`] : [];
}

function vitest() {
  restoreVariables();
  if (has(process.argv.slice(2), /^(bench|list|init|typecheck|--version|--help|--merge-?reports.*)$/i)) return;
  const only = wanted();
  process.env._RESOLVERD_REPORT = startReport("vitest");
  const flags = has(process.argv, /^--reporter\b/) ? [] : ["--reporter=default"];
  flags.push(`--reporter=${path.join(__dirname, "vitest_reporter.mjs")}`, "--bail=0");
  if (only) flags.push(...byName(only), "--passWithNoTests", "--no-coverage", ...only.files);
  addFlags(flags, only ? /^--(bail|coverage|no-coverage|passWithNoTests)\b/ : /^--bail\b/);
}

function jest() {
  restoreVariables();
  // With its own --json the command's output is for a program.
  if (has(process.argv, /^--(json|outputFile|listTests|showConfig|clearCache|version|help)\b/)) return;
  const only = wanted();
  const flags = ["--json", `--outputFile=${startReport("jest")}`, "--bail=0"];
  const files = only ? only.files.map((file) => file.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")) : [];
  const isByPath = has(process.argv, /^--(runTestsByPath|findRelatedTests)/);
  if (only) flags.push(...byName(only), "--passWithNoTests", "--coverage=false", ...(isByPath ? [] : files));
  const replaced = only ? "|--coverage|--collectCoverage|--no-coverage|--passWithNoTests" : "";
  addFlags(flags, new RegExp(`^(-b|--bail${replaced})(=|$)`));
}

// Node has read its own flags by now, so it is started again.
function nodeTest() {
  if (process.env._RESOLVERD_REPORT || !process.allowedNodeEnvironmentFlags.has("--test-reporter")) return;
  const only = wanted();
  const given = [...process.execArgv, ...(process.env.NODE_OPTIONS || "").split(" ")];
  const flags = [];
  const usual = parseInt(process.versions.node) < 23 ? "tap" : "spec";
  if (!has(given, /^--test-reporter(=|$)/)) flags.push(`--test-reporter=${usual}`);
  if (!has(given, /^--test-reporter-destination/)) flags.push("--test-reporter-destination=stdout");
  const reporter = require("url").pathToFileURL(path.join(__dirname, "node_reporter.mjs"));
  flags.push(`--test-reporter=${reporter}`, "--test-reporter-destination=stderr");
  if (only && only.pattern && !has(given, /^--test-name-pattern/)) flags.push(`--test-name-pattern=${only.pattern}`);
  const own = process.execArgv.filter((word) => !only || !/^--test-coverage-(lines|branches|functions)=/.test(word));
  const { status } = require("child_process").spawnSync(
    process.execPath,
    [...own, ...flags, ...process.argv.slice(1)],
    {
      stdio: "inherit",
      env: { ...process.env, _RESOLVERD_REPORT: startReport("node"), _RESOLVERD_FILES: only ? "some" : "" },
    },
  );
  process.exit(status === null ? 1 : status);
}

// `node --test` starts a process for each file.
function nodeTestFile(file) {
  if (process.env._RESOLVERD_FILES && !load("request.json").only.files.includes(file)) process.exit(0);
  delete process.env._RESOLVERD_FILES;
  delete process.env._RESOLVERD_REPORT;
  restoreVariables();
}

if (require("worker_threads").isMainThread) {
  const program = realPath(process.argv[1] || "");
  if (process.execArgv.includes("--test")) nodeTest();
  else if (process.env.NODE_TEST_CONTEXT && process.env._RESOLVERD_REPORT) nodeTestFile(program);
  else if (/\/vitest\/vitest\.mjs$/.test(program)) vitest();
  else if (/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/.test(program)) jest();
}
