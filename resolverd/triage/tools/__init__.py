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

_MODULES = (typescript, eslint, webpack, vite, nextjs, pytest, unittest, vitest, jest, node_test, mypy, ruff, unknown)
TOOLS = {module.TOOL.name: module.TOOL for module in _MODULES}
