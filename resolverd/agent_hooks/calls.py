"""An agent's tool calls, in the same terms for every agent."""

from collections.abc import Sequence


class CommandCall:
    def __init__(self, line: str, cwd: str, output: str, code: int | None) -> None:
        self.line, self.cwd, self.output = line, cwd, output
        # None if the agent does not say.
        self.code = code


class FailedMcpCall:
    def __init__(self, tool: str, error: str, cwd: str, call_id: str = "", server_command: Sequence[str] = ()) -> None:
        # The tool is named as `report --command` takes it, such as mcp__shop__get_order.
        self.tool, self.error, self.cwd = tool, error, cwd
        # Set if the same call may be seen again.
        self.call_id = call_id
        # The command that starts its server, if the agent tells that.
        self.server_command = server_command


Call = CommandCall | FailedMcpCall
