"""Takes the closer look at an agent's calls. It outlives the hook, so that an install is never cut short."""
