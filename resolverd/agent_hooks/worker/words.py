"""All that resolverd says to an agent's model.

It arrives with the authority of a system message, so it never quotes a report, a log or a command. The agent can read
those with `resolverd show`, whose output it takes as data.
"""

import os
import re
import shlex
import shutil
import sys

from resolverd.agent_hooks.worker.checkout import Checkout
from resolverd.checkup.finding import Finding
from resolverd.config.playbook import Playbook
from resolverd.redact import redact
from resolverd.reports.report import Report
from resolverd.state.ledger.history import HistoryEntry

_PINNED = "Switch to the version that the repo asks for"
_NO_INSTALL = "Install the project's declared dependencies"
# By kind of finding, the cause and the next step, for one that quotes the error. {number} is its first number.
# A kind that is not here, such as an import that nothing declares, is the agent's own work.
CAUSES = {
    "node-dependencies": ("node_modules is not as the lockfile has it", _NO_INSTALL),
    "node-lockfile": ("the lockfile cannot be installed from", "Bring it into step with package.json, and install"),
    "install-scripts": ("the install skipped the project's own scripts", "Run its prepare or postinstall script"),
    "python-environment": ("the project's virtual environment is absent or broken", "Make it anew, and install"),
    "python-dependencies": ("the virtual environment is not as the project declares it", _NO_INSTALL),
    "project-not-installed": ("the project is not installed in its environment", "Install it there, as editable"),
    "other-environment": (
        "the command ran with another Python than the project's virtual environment",
        "Activate that environment, or start the program from its bin folder",
    ),
    "other-copy": (
        "the command loaded another copy of this project, not the code in this checkout",
        "Give this checkout an install of its own. For Python, putting its source on PYTHONPATH will do",
    ),
    "unbuilt": ("a package that the command needs was never built", "Run its build script"),
    "stale-build": ("build output is left from other source", "Clean that output, and build again"),
    "not-generated": ("a generated file is absent", "Run the repo's script or make target that generates it"),
    "missing-folder": ("a folder that the command writes into is absent", "Make the folder"),
    "missing-config": ("an ignored config file is absent, and has a template", "Copy the template, and fill it in"),
    "env-file": ("the .env file is absent, or lacks a key", "Go by its template"),
    "ignored-file": ("the missing file is one that git ignores, so no clone has it", "Ask the user for it"),
    "worktree-files": ("this worktree lacks files that .worktreeinclude lists", "Copy them from the main checkout"),
    "main-checkout-file": ("this worktree lacks an ignored file that the main checkout has", "Copy it from there"),
    "letter-case": ("the missing file is there, in another letter case", "Spell its name as the file does"),
    "broken-link": ("the missing file is a link whose target is gone", "Provide the target"),
    "submodule": ("a submodule is not checked out as the repo records it", "Run `git submodule update --init`"),
    "incomplete-clone": ("this clone is shallow or sparse, or lacks a branch or tags", "Fetch what the command needs"),
    "lfs-pointers": ("a file is only a Git LFS pointer", "Run `git lfs install && git lfs pull`"),
    "merge-conflict": ("a file that the error names has an unsettled conflict", "Settle it, and remove the markers"),
    "line-endings": ("git has checked files out with CRLF line endings", "Have it use LF for them"),
    "git-setting": ("a setting of git's stands in the way", "Ask the user whether to change it"),
    "nested-checkout": ("the command took in another checkout that lies inside this one", "Leave that folder out"),
    "outer-checkout": ("the command took files from the checkout around this one", "Install this one's dependencies"),
    "linked-worktree": ("the command cannot deal with a linked worktree", "Run it in a clone"),
    "checkout-path": ("the command cannot deal with the characters in this checkout's path", "Tell the user"),
    "wrong-folder": ("the command ran in the wrong folder of the repo", "Run it in the folder of its project"),
    "package-manager": ("the repo uses another package manager", "Use the one whose lockfile it has"),
    **{
        f"{name.lower()}-version": (f"the {name} in use is not one that the code works with", _PINNED)
        for name in ("Node", "Python", "Rust", "Go", "Java")
    },
    "port-in-use": (
        "port {number} is in use by another process",
        "Use another port. Stop that process only if you started it",
    ),
    "service-down": ("a service that the command connects to is not running", "Start it"),
    "migrations": ("the database lacks what the code expects", "Apply the repo's migrations, if it is yours to change"),
    "network": ("the name of a host could not be looked up", "Leave out what needs the network, or tell the user"),
    "variable": ("a variable of the shell, such as NODE_ENV or PYTHONPATH, causes this", "Unset it for the command"),
    "unset-variable": ("the variable that the error names is not set", "Set it, or load the .env file that has it"),
    "not-executable": ("a script cannot be started", "Check its mode and its first line"),
    "cache": ("a package manager's cache is damaged or cannot be written", "Ask the user whether to clear it"),
    "go-modules": ("go.mod and go.sum are behind the code", "Run `go mod tidy`"),
    "cargo-lockfile": ("Cargo.lock is behind Cargo.toml", "Update it"),
    "rust-target": ("the Rust toolchain lacks a target or a component", "Add it with rustup"),
    "system-library": ("a system library is not installed", "Ask the user to install it"),
    "system-python": ("the system's Python takes no installs", "Use a virtual environment"),
    "browser": ("the browser for the tests is not downloaded", "Download it"),
    "machine": ("the machine is out of a resource", "Tell the user"),
}


def mended(report: Report, playbook: Playbook | None, cause: Finding | None) -> str:
    if playbook and playbook.is_packaged:
        job = playbook.description.strip().removesuffix(".")
        done = f"with its recipe {playbook.name}, whose job is to {job[:1].lower()}{job[1:]}"
    elif playbook:
        done = f"with the user's playbook {playbook.name}"
    else:
        done = f"after finding that {_parts(cause)[0]}" if cause else "after its checkup"
    came = "may have come" if cause and not cause.is_cause else "came"
    return (
        f"resolverd: that failure {came} from the checkout's state, and resolverd has mended it {done}. "
        f"Run the command again. `{_run('show', report.error_id)}` has the details."
    )


def mended_meanwhile(report: Report) -> str:
    return (
        "resolverd: the mend of the checkout has ended, perhaps only after that command began. "
        f"Run it once more. `{_run('show', report.error_id)}` has the details."
    )


def still_mending(report: Report) -> str:
    return (
        "resolverd: that failure came from the checkout's state, and resolverd is still mending it. Do not install or "
        f"build meanwhile. Wait with `{_run('wait', report.error_id)}`, and then run the command again."
    )


def not_mended(report: Report, cause: Finding | None) -> str:
    opening = explained(cause) if cause else "resolverd: that failure came from the checkout's state."
    return f"{opening} resolverd tried to mend it and could not. `{_run('show', report.error_id)}` says why."


def explained(cause: Finding) -> str:
    what, remedy = _parts(cause)
    return (
        f"resolverd: the likely cause of that failure is that {what}. Next: {remedy}. "
        "Ask the user before you change anything outside the checkout."
    )


def answered(answer: HistoryEntry) -> str:
    how = "was found to be no bug" if answer.reason else "was resolved before"
    return f"resolverd: this error {how}. Next: read the known answer with `{_run('answers', answer.key)}`."


def reported(report: Report, checkout: Checkout, answer: HistoryEntry | None) -> str:
    repo = str(checkout.repo.path)
    wait = f"`{_run('wait', report.error_id, '--repo', repo)}`"
    if not checkout.may_act:
        step = "resolverd is paused, or does not work in that repo, so tell the user if you need the tool"
        step += f"; {wait} would wait for a fix"
    elif checkout.is_watched:
        step = f"If you need the tool, wait for the outcome with {wait}, and do what it says"
    else:
        step = f"No daemon watches that repo. If you need the tool, run `{_run('once', repo)}` and then {wait}"
    told = f"resolverd: that MCP tool's failure is now reported to its server's repo, {repo}. {step}."
    return f"{told}\n{answered(answer)}" if answer else told


def _parts(finding: Finding) -> tuple[str, str]:
    if finding.is_own_words:
        return redact(finding.message), redact(finding.remedy)
    what, remedy = CAUSES[finding.kind]
    number = re.search(r"\b[0-9]{1,5}\b", finding.message)
    return what.format(number=number[0] if number else "that the command listens on"), remedy


def _run(*arguments: str) -> str:
    """Returns a command that works in the agent's shell, which has our PATH but may lack our config."""
    program = ["resolverd"] if shutil.which("resolverd") else [sys.executable, "-m", "resolverd"]
    config = ["--config", named] if (named := os.environ.get("RESOLVERD_CONFIG")) else []
    return shlex.join([*program, *arguments, *config])
