"""Has the launcher compile once the patterns and validators that would be half the cost of every run.

Only pure functions are called, so a forked run inherits nothing that could change what it does.
"""

from pydantic import BaseModel

from resolverd.config.file import Config
from resolverd.config.playbook import load_playbook
from resolverd.config.playbook_loader import packaged, playbook_files
from resolverd.fixes.change import FileChange
from resolverd.fixes.guard.rules import GuardRules, violations_in_files
from resolverd.fixes.landing.records import Fix
from resolverd.redact import redact
from resolverd.reports.fingerprint import normalised
from resolverd.reports.progress import Progress
from resolverd.triage.parse import parse_text
from resolverd.util.process.environment import inherited
from resolverd.util.stored import _adapter
from resolverd.util.text import compiled

_SAMPLE = "AssertionError: the 'key' is wrong, token=1 at https://a:b@c\n"


def warm_up() -> None:
    _build_validators(BaseModel)
    for file in playbook_files(packaged("playbooks")):
        compiled(load_playbook(file, is_packaged=True).match.message or "")
    for read in (redact, normalised, parse_text):
        read(_SAMPLE)
    for record in (Progress, Fix):
        _adapter(record)
    # Past its cache, which would keep the launcher's variables.
    inherited.__wrapped__(())
    rules = GuardRules(settings=Config(), report_folder="reports", launchers=(), secrets=())
    violations_in_files([FileChange("a.txt", "", _SAMPLE)], rules)


def _build_validators(base: type[BaseModel]) -> None:
    for model in base.__subclasses__():
        if model.__module__.startswith("resolverd."):
            model.model_rebuild()
        _build_validators(model)
