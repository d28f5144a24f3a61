"""Fuzzes the log parsers. It needs atheris, which is no dependency of ours.

    python -m soak.fuzz_triage -max_total_time=120 -max_len=8192 -timeout=5 NEW_FOLDER tests/data/build-logs

What it finds is written to the first folder, so that one must not be the test data.
"""

import importlib
import sys


def main() -> None:
    atheris = importlib.import_module("atheris")
    with atheris.instrument_imports(include=["resolverd"]):
        from resolverd.triage.advice import ProjectInfo
        from resolverd.triage.analyse import analyse
        from resolverd.triage.markdown import to_markdown
        from resolverd.triage.parse import parse_text

    def triage(data: bytes) -> None:
        analysis = analyse(parse_text(data.decode(errors="replace"), "/home/dev/app"))
        assert sum(len(group.members) for group in analysis.groups) == len(analysis.diagnostics)
        assert to_markdown(analysis, ProjectInfo()).encode().startswith(b"# Triage")

    atheris.Setup(sys.argv, triage)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
