"""Parts a failure's text into its message and its frames, and drops the source that it echoes."""

import re

_PYTHON_FRAME = re.compile(r'  File ".*", line \d+.*')
_PYTHON_HEADING = re.compile(r"Traceback \(most recent|During handling of the above|The above exception was the")
# Of JavaScript or Java.
_FRAME = re.compile(r"\s+at (?:.*:\d+\)?|.*\((?:<anonymous>|index \d+|native|[A-Z]\w+ \w+|\w+\.\w+)\))(?: \{)?")
_ECHO = re.compile(r"\s*>?\s*\d+ ?[|│].*|\s+[|│][\s^~]*|\s+\.\.\. \d+ more")
# A line of source, known by the mark below it.
_MARKED = re.compile(r"^.*\n *\^+$", re.MULTILINE)
_RUNNERS_OWN = re.compile(
    r"node:|node_modules/(?:@?vitest|@?jest)|<anonymous>\)|org\.(?:junit|gradle)\.|java\.base/|\.surefire\."
)


def split_python(text: str) -> tuple[str, str]:
    messages, frames, is_in_frame = [], [], False
    for line in text.splitlines():
        if _PYTHON_FRAME.fullmatch(line):
            frames.append(line)
            is_in_frame = True
        elif not (is_in_frame and line.startswith("  ")):
            is_in_frame = False
            if line and not _PYTHON_HEADING.match(line):
                messages.append(line)
    return "\n".join(messages), "\n".join(frames)


def split_stack(text: str) -> tuple[str, str]:
    messages, frames = [], []
    for line in _MARKED.sub("", text).splitlines():
        if _FRAME.fullmatch(line):
            frames += [] if _RUNNERS_OWN.search(line) else [line]
        elif line.strip() and not _ECHO.fullmatch(line):
            messages.append(line)
    return "\n".join(messages), "\n".join(frames)
