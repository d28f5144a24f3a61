"""An agent's hook, for calls that it leaves alone, against a Python that does nothing."""

import json
import statistics
import sys
from pathlib import Path

from benchmarks.rig import RESOLVERD, temporary_rig

_FAILED_TEST = (
    "FAILED tests/test_till.py::test_total - assert 7 == 12\n" + "tests/test_till.py:9: AssertionError\n" * 50
)
_UNWRITTEN = "Error: Cannot find module './till'"


def _claude(repo: Path, error: str = "") -> str:
    result = {"error": f"Exit code 1\n{error}"} if error else {"tool_response": {"stdout": "12 passed"}}
    return json.dumps({"cwd": str(repo), "tool_name": "Bash", "tool_input": {"command": "npm test"}, **result})


def _codex(repo: Path) -> str:
    """A pass, at the end of a transcript of 10 MB."""
    items = ({"id": f"call_{number}", "exit_code": 0, "aggregated_output": "ok\n" * 2500} for number in range(1000))
    lines = (json.dumps({"payload": {"type": "item_completed", "item": item}}) for item in items)
    (transcript := repo.with_suffix(".jsonl")).write_text("\n".join(lines))
    return json.dumps(json.loads(_claude(repo)) | {"transcript_path": str(transcript), "tool_use_id": "call_999"})


def main() -> None:
    with temporary_rig() as rig:
        (folder,) = rig.repos(1)
        repo = folder.parents[1]
        rig.run("git", "init", cwd=repo)
        rig.fill(folder, 10, resolution_status="failed", reproduce=["make", "check"])
        rig.fill(folder, 200, "resolved", resolution_status="resolved", resolution_notes="Oiled it.")
        claude, codex = ((RESOLVERD, "agent-hook", name) for name in ("claude", "codex"))
        cases = {
            "python -c pass": ((sys.executable, "-c", "pass"), ""),
            "a pass": (claude, _claude(repo)),
            "a pass, from Codex": (codex, _codex(repo)),
            "a failed test": (claude, _claude(repo, _FAILED_TEST)),
            "a failure that needs the checkup": (claude, _claude(repo, _UNWRITTEN)),
        }
        print(f"the checkout's first failure: {rig.run(*claude, stdin=_claude(repo, _FAILED_TEST)) * 1000:.0f} ms")
        rounds = [[rig.run(*command, stdin=payload) for command, payload in cases.values()] for _ in range(22)][1:]
    medians = [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]
    for name, seconds in zip(cases, medians, strict=True):
        print(f"{name}: {seconds * 1000:.0f} ms, {seconds / medians[0]:.1f}x")
