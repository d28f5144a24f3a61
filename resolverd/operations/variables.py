"""Puts a config's variables to use in this process."""

from resolverd import redact
from resolverd.config.repos import Setup
from resolverd.fixes.agents.fixer import variable_names
from resolverd.util.process.environment import inherited, use_env_file


def use_variables(setup: Setup) -> None:
    """Has commands inherit the env file's variables, and registers the secrets among them for redaction."""
    use_env_file(setup.variables)
    redact.add_known_secrets(redact.secrets_in({**inherited(variable_names(setup.config)), **setup.variables}))
