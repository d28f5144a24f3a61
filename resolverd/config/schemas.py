"""JSON Schemas for editors. Those of the config and a playbook are made from the models that load them."""

from typing import Any

from resolverd.config.file import Config
from resolverd.config.playbook import Playbook
from resolverd.config.validation import Model
from resolverd.reports.outcome import Proof, Reason
from resolverd.reports.report import CATEGORIES, FORMAT, SEVERITIES, Status

Schema = dict[str, Any]
_TEXT, _TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
# What may stand in place of a mapping.
_SHORT_FORMS = {
    "RepoEntry": ["string"],
    "NotifyTarget": ["string"],
    "CheckSettings": ["string"],
    "TemporalSettings": ["string"],
    "FixerSettings": ["string"],
    "AgentSettings": ["string", "boolean"],
    "Delegation": ["string", "boolean"],
}


def schema(name: str) -> Schema:
    body = _report() if name == "report" else _from_model(Config if name == "config" else Playbook)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **body, "title": f"resolverd {name}"}


def _from_model(model: type[Model]) -> Schema:
    """Returns the model's schema, widened from the values that pydantic produces to the ways users may write them."""
    made = model.model_json_schema()
    for name, definition in {"": made, **made.get("$defs", {})}.items():
        definition.pop("title", None)
        definition.pop("description", None)
        definition["type"] = ["object", *_SHORT_FORMS.get(name, [] if name else ["null"])]
        definition["properties"] = {
            key: _as_written(each, takes_argv=key == "command" and name != "CheckSettings")
            for key, each in definition["properties"].items()
        }
    if model is Playbook:
        del made["required"]  # The name defaults to the file's.
        made["oneOf"] = [{"required": [key]} for key in ("run", "hook", "agent")]
    return made


def _as_written(stored: Schema, *, takes_argv: bool) -> Schema:
    plain = {word: value for word, value in stored.items() if word not in ("title", "default", "anyOf")}
    forms = [form for form in stored.get("anyOf", [plain]) if form.get("type") != "null"]
    forms += [form["items"] for form in forms if form.get("type") == "array"]
    forms += [_TEXTS] if takes_argv else []
    default = {"default": stored["default"]} if stored.get("default") is not None else {}
    return {"anyOf": [*forms, {"type": "null"}], **default}


def _report() -> Schema:
    def record(**properties: object) -> Schema:
        return {"type": "object", "properties": properties}

    repo = record(path=_TEXT, name=_TEXT, remote_url=_TEXT)
    moment = {"type": ["string", "null"], "description": "ISO 8601"}
    return record(
        error_id=_TEXT,
        timestamp=moment,
        category={"enum": list(CATEGORIES)},
        severity={"enum": list(SEVERITIES)},
        error_message={"type": "string", "minLength": 1},
        stack_trace={"type": ["string", "null"]},
        affected_files=_TEXTS,
        affected_modules=_TEXTS,
        agent_context=record(**{key: {"type": ["string", "null"]} for key in ("agent_id", "task", "command")}),
        repositories=record(source_repo=repo, target_repo=repo),
        environment={"type": "object"},
        reproduce=_TEXTS | {"description": "The failing command, as argv"},
        recipes_only={"type": "boolean", "description": "Keeps the report from fixers"},
        resolution_status={"enum": list(Status)},
        resolution_notes={"type": ["string", "null"]},
        resolved_at=moment,
        resolved_by={"type": ["string", "null"]},
        failed_at=moment,
        resolver=record(
            format={"const": FORMAT},
            playbook=_TEXT,
            proof={"enum": list(Proof)},
            reason={"enum": list(Reason)},
            doubts=_TEXTS | {"description": "Why a person should look at the fix that awaits review"},
            attempts={"type": "integer"},
            reporter_notes=_TEXT,
        ),
    ) | {"required": ["error_message"]}
