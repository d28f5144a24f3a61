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

# How many recipes run at once. In any one repo, they run one at a time.
workers: 4

# ---------------------------------------------------------------------------------------------------------------------

# Finished reports and their logs are removed after this many days. 0 keeps them all.
retention_days: 30

# A report fails once this many runs of it have been cut short by a crash or a kill.
max_attempts: 3

# Folders of playbooks. A later one replaces an earlier playbook of the same name.
playbook_dirs: [~/.config/resolverd/playbooks]

# Names or patterns, such as script-*.
disabled_playbooks: []

# Playbooks marked opt_in run only when listed here.
enabled_playbooks: []

# Variables that commands inherit besides the usual few: names or patterns, such as NPM_CONFIG_*.
pass_env: []

# Commands, such as "npm test", that a report's `reproduce` may select, followed only by paths in the repo.
allow_reproduce: []

# The repo's own checks, by name. A report's `reproduce` may select one of these too.
checks: {}
