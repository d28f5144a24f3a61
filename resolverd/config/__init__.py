"""What the user writes or switches: the config, playbooks, repos and trust."""
