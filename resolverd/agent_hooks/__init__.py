"""`agent-hook`: what resolverd does after a coding agent's tool call.

The agent waits for it every time, so the modules here import little, not even `typing` or `dataclasses`, and only
decide whether a call deserves a closer look. `worker/` takes that look, in a process of its own.
"""
