"""The hook and the agent as a repo sets them up, and a preset for each agent CLI that resolverd can start and read."""
