"""One module for each tool whose output is understood. The first that knows a line takes it."""

from resolverd.triage.tools import (
    eslint,
    jest,
    mypy,
    nextjs,
    node_test,
    pytest,
    ruff,
    typescript,
    unittest,
    unknown,
    vite,
    vitest,
    webpack,
)
from resolverd.triage.tools.base import Tool, ToolKind

_MODULES = (typescript, eslint, webpack, vite, nextjs, pytest, unittest, vitest, jest, node_test, mypy, ruff, unknown)
TOOLS = {module.TOOL.name: module.TOOL for module in _MODULES}
# The general readers know these by their stack frames or their error codes.
_PROGRAMS = ("python", "javascript", "java", "dotnet", "ruby", "php", "rust", "go", "npm", "pnpm", "yarn")
TOOLS |= {name: Tool(name=name, kind=ToolKind.PROGRAM, triggers=()) for name in _PROGRAMS}
