"""Reports an MCP tool's failures, and adds the known answer to what its caller sees."""

import copy
import dataclasses
import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from resolverd.reporter import background
from resolverd.reporter.models import Draft

# A shorter value is as likely to be some other part of the message.
_SHORTEST_VALUE = 3
_TOOL_ERRORS = ("mcp.server.mcpserver.exceptions", "mcp.server.fastmcp.exceptions")


def with_reporting(tool: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(tool)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = tool(*args, **kwargs)
        except Exception as error:
            _raise_if_answered(error, _report(tool, args, kwargs, error))
            raise
        return _with_answer(result, _report(tool, args, kwargs, result)) if _has_failed(result) else result

    @functools.wraps(tool)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        try:
            result = await tool(*args, **kwargs)
        except Exception as error:
            _raise_if_answered(error, await _report_in_thread(tool, args, kwargs, error))
            raise
        if not _has_failed(result):
            return result
        return _with_answer(result, await _report_in_thread(tool, args, kwargs, result))

    return call_async if inspect.iscoroutinefunction(tool) else call


def _field(result: Any, name: str) -> Any:
    return result.get(name) if isinstance(result, dict) else getattr(result, name, None)


def _has_failed(result: Any) -> bool:
    with background.never_raising():
        return _field(result, "isError") is True or _field(result, "is_error") is True
    return False


async def _report_in_thread(*call: Any) -> str | None:
    with background.never_raising():
        import anyio.to_thread

        return await anyio.to_thread.run_sync(_report, *call, abandon_on_cancel=True)
    return None


def _report(tool: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], failure: Any) -> str | None:
    """Report an exception or a failed result, and return the known answer if there is one."""
    with background.never_raising():
        from pathlib import Path

        from resolverd.reporter.siblings import repo_around

        if isinstance(failure, BaseException):
            draft = background.draft_of(failure)
        else:
            texts = (_field(each, "text") for each in _field(failure, "content") or ())
            draft = Draft(message="\n".join(filter(None, texts)))
        arguments = inspect.signature(tool).bind_partial(*args, **kwargs).arguments
        # A client starts its servers in any folder, so the tool's own source says which repo is at fault.
        source = getattr(getattr(inspect.unwrap(tool), "__code__", None), "co_filename", "")
        repo = repo_around(Path(background.options.cwd or os.path.dirname(source) or ".")) or repo_around(Path())
        draft = dataclasses.replace(
            draft,
            message=_without_values(draft.message, arguments) or f"The tool {tool.__name__} failed.",
            trace=_without_values(draft.trace, arguments),
            command=f"mcp__{background.options.target or (repo.name if repo else 'server')}__{tool.__name__}",
            task=f"{tool.__name__}({', '.join(arguments)})",
            may_detect=False,
            is_automatic=True,
        )
        receipt = background.send(draft, repo)
        return f"Known answer: {receipt.known_answer}" if receipt and receipt.known_answer else None
    return None


def _without_values(text: str, arguments: Mapping[str, Any]) -> str:
    """The text with each argument's value replaced by its name, since an error often quotes what it was given."""
    forms = {
        form: name
        for name, given in arguments.items()
        for value in _values(given)
        for form in (value, repr(value)[1:-1])
    }
    quoted = [form for form in forms if len(form) >= _SHORTEST_VALUE and form in text]
    for form in sorted(quoted, key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z0-9<]){re.escape(form)}(?![A-Za-z0-9])", f"<{forms[form]}>", text)
    return text


def _values(given: Any, depth: int = 4) -> Iterator[str]:
    if isinstance(given, str | int | float) and not isinstance(given, bool):
        yield str(given)
    elif depth and isinstance(given, dict | list | tuple | set):
        for each in list(given.values() if isinstance(given, dict) else given)[:1000]:
            yield from _values(each, depth - 1)
    elif depth and (dataclasses.is_dataclass(given) or hasattr(type(given), "model_fields")):
        yield from _values(getattr(given, "__dict__", None), depth - 1)


def _with_answer(result: Any, answer: str | None) -> Any:
    if answer:
        with background.never_raising():
            content = list(_field(result, "content") or ())
            if isinstance(result, dict):
                return {**result, "content": [*content, {"type": "text", "text": answer}]}
            from mcp.types import TextContent

            answered = copy.copy(result)
            answered.content = [*content, TextContent(type="text", text=answer)]
            return answered
    return result


def _raise_if_answered(error: Exception, answer: str | None) -> None:
    """Note the answer on the error. Under the SDK, raise a ToolError: it shows its caller no other error's text."""
    if not answer:
        return
    with background.never_raising():  # A frozen exception takes no note.
        error.add_note(answer)
    module = next(filter(None, map(sys.modules.get, _TOOL_ERRORS)), None)
    if module and type(error).__name__ not in ("MCPError", "McpError"):
        message = str(error) if isinstance(error, module.ToolError) else type(error).__name__
        raise module.ToolError(f"{message}\n\n{answer}") from error
