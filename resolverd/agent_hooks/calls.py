"""An agent's tool calls, in the same terms for every agent."""

from typing import NamedTuple


class CommandCall(NamedTuple):
    line: str
    cwd: str
    output: str
    # None if the agent does not say.
    code: int | None


class FailedMcpCall(NamedTuple):
    # As `report --command` takes it, such as mcp__shop__get_order.
    tool: str
    error: str
    cwd: str
    # Set if the same call may be seen again.
    call_id: str = ""
    # The words of the command that starts its server, if the agent tells them.
    server_command: tuple[str, ...] = ()


Call = CommandCall | FailedMcpCall
