# Copy to ~/.config/resolverd/config.yaml and keep what you need: every key is optional.
# Relative paths start at this file. Commands start in the repo.

# The repos to watch. With none, `run` and `once` take their arguments, else the current repo.
repos:
  # A pattern also finds repos made later. Nothing runs in them until you say `resolverd trust REPO`.
  - ~/Projects/*
  # Or trust all that a pattern finds. Only for a folder that you never clone strangers' code into.
  # - path: ~/work/*
  #   trust: true
  # A repo named exactly is trusted. Any key below the line can be set for one entry.
  # - path: ~/code/api
  #   checks: {build: npm run build, test: npm test}
  #   retention_days: 90

# The ledger, the logs and the list of trusted repos. Kept private (0700).
state_dir: ~/.local/state/resolverd

# How many recipes run at once. In any one repo, they run one at a time. Isolated recipes and landings do not count.
workers: 4

# How many hooks and agents run at once.
agent_workers: 2

# Known answers, and the history behind `analyze`, are kept for this many days, whatever becomes of their reports.
# 0 keeps them all.
answer_retention_days: 365

# NAME=value lines, mostly API keys, that a service or cron would lack. Keep it at mode 600. It need not exist.
env_file: ~/.config/resolverd/env

# Who is told, and of what: failed, regressed, resolved, agent-paused. The default is all but resolved.
notify:
  # - command: notify-send "$RESOLVERD_TITLE" "$RESOLVERD_BODY"
  #   events: [failed, resolved]
  # - url: ntfys://${NTFY_TOPIC}    # any Apprise URL; needs the extra `notify`

# The page, and intake for reporters that cannot reach the folder. Needs the extra `web`; off unless `listen` is set.
http:
  # listen: 127.0.0.1:8642
  # token_file: ~/.local/state/resolverd/http-token   # made if absent
  # allowed_hosts: []        # names that it is reached by, beyond addresses, localhost and host.docker.internal
  # reports_per_minute: 120

# ---------------------------------------------------------------------------------------------------------------------

# Finished reports and their logs are removed after this many days. 0 keeps them all.
retention_days: 30

# A report fails once this many runs of it have been cut short by a crash or a kill.
max_attempts: 3

# Folders of playbooks. A later one replaces an earlier playbook of the same name.
playbook_dirs: [~/.config/resolverd/playbooks]

# Names or patterns, such as script-*. The name checkup turns the checkup off for reports.
disabled_playbooks: []

# Playbooks marked opt_in run only when listed here.
enabled_playbooks: []

# Variables that commands inherit besides the usual few: names or patterns, such as NPM_CONFIG_*.
pass_env: []

# Commands, such as "npm test", that a report's `reproduce` may select, followed only by paths in the repo.
allow_reproduce: []

# The commands that prove a code change, by name; `build` runs first. A report's `reproduce` may select one.
# Left empty: those found for Node, Python, Cargo, Go, Maven and Gradle, or bug_fix.test_commands.
checks:
  # build: npm run build
  # test: npm test
  # e2e: {command: make e2e, results: reports/*.xml}   # results: the JUnit XML that it writes

# Seconds that each check, after_land step and workspace.setup may take.
check_timeout: 600

# true: two runs of a repo's checks share no port, database or file, so they may run at once.
isolated_checks: false

# Run in the checkout once a fix is in it; what they start may stay running. Left empty: the build check.
after_land:
  # - npm run build
  # - ./scripts/restart

# The hook for build, runtime and test errors. With no command: the repo's .resolverd/fix-feature-bug, if it has one.
fix_feature_bug:
  command:                   # a shell line or an argv list, run in the workspace with the brief on stdin
  timeout: 600               # seconds for a round
  idle_timeout:              # seconds without output; no limit by default
  max_runs_per_day: 50       # rounds in any 24 hours, over all repos
  brief:                     # your own template
  sandbox_allow: {}          # what the hook alone gets in the sandbox: read, write, network and hosts, as below

# The coding agent. It spends money, so it is off unless set.
agent:
  # preset: claude           # or codex, cursor, cursor-cloud, gemini, opencode
  # model: sonnet
  # extra_args: []
  # executable: ~/bin/claude # default: the one on PATH
  # command: [my-agent, --yes]   # any other CLI, in place of the four keys above
  # timeout: 1200
  # idle_timeout: 600        # the default for a preset; no limit for a command
  # max_runs_per_day: 20
  # max_usd_per_day: 10      # where the CLI or Cursor's cloud reports its cost
  # brief: brief.md
  # sandbox_allow: {read: [~/.aws]}
  # For cursor-cloud alone:
  # api_url: https://api.cursor.com
  # repository: https://github.com/acme/api   # default: from origin
  # poll_interval: 4         # seconds between polls, over all runs
  # push_unpushed: false     # true: push a snapshot, uncommitted work included, for the cloud to start from

# here: the hook and the agent run on this machine. workers: on your team's, through `temporal`.
fix_on: here

# The Temporal server that passes fixes to workers. Its API key, if it has one, is TEMPORAL_API_KEY in the env_file.
temporal:
  # address: temporal.example.com:7233
  # namespace: default
  # task_queue: resolverd    # home and its workers must agree on it
  # tls: true                # default: on if there is an API key, or one of the next four is set
  # ca_file: ca.pem          # default: the system's
  # cert_file: client.pem
  # key_file: client.key
  # server_name: temporal.internal   # the name in its certificate, if that is not the address
  # wait: 15                 # seconds without a server or a worker, after which the fix is made here

# The workspace gets copies of node_modules, virtual environments, submodules and small generated files by itself.
workspace:
  copy: []                   # more ignored paths or patterns, such as .env
  link: []                   # linked instead of copied: a fixer can then change the original
  setup: []                  # commands run there before each pass of the checks

# Confines hooks, agents and the code that they write. auto: where a sandbox works. required: or else fix no code.
sandbox: "off"

# What a repo's confined commands get beyond the usual.
sandbox_allow:
  read: []                   # paths, such as ~/fixtures
  write: []
  network: false             # true: the host's network, its loopback included
  hosts: []                  # on macOS, the hosts that `network` opens
  after_land: false          # true: your own after_land steps run unconfined, as one that restarts a server must

# Files that a change may not touch, and files such as tests or their config that it may edit with no doubt raised.
# Written as in .gitignore.
protected_paths: []
unprotected_paths: []

# A change of more lines than this, lockfiles aside, goes to review.
max_change_lines: 1000

# How many reports of one error the hook and the agent work on in a week, before it is left to a person.
max_runs_per_error: 3

# false: a change may land when the checks merely pass, though nothing showed the fault before.
require_proof: true

# apply: into the working tree, uncommitted. branch: onto a resolverd/... branch, for review. pr: a GitHub pull request.
land: apply

# For land: pr. The token is GITHUB_TOKEN, or gh's.
github:
  api_url: https://api.github.com
  repository:                # owner/name; default: from origin
  poll_interval: 15          # seconds between looks at each open pull request
