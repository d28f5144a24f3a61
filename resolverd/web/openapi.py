"""The OpenAPI document for the routes that programs use."""

from typing import Any

from resolverd import __version__
from resolverd.reports.report import CATEGORIES, SEVERITIES, Status
from resolverd.web.intake import LONGEST_POLL
from resolverd.web.intake_body import Submission

_TEXT = {"type": "string"}
_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "The Host or the Origin is not ours.",
    404: "There is no such repo or report.",
    413: "The report is over 1 MiB.",
    422: "A field is wrong, or the Idempotency-Key was used for another report.",
    429: "Too many reports. Retry-After says for how many seconds.",
}
_REPLY = {
    "type": "object",
    "required": ["error_id", "resolution_status", "resolution_notes"],
    "properties": {
        **dict.fromkeys(("error_id", "repo", "worktree", "resolution_notes", "known_answer"), _TEXT),
        "category": {"enum": list(CATEGORIES)},
        "severity": {"enum": list(SEVERITIES)},
        "resolution_status": {"enum": list(Status)},
    },
}


def document() -> dict[str, Any]:
    reply = _body("Reply") | {"description": "The report, as it stands when it ends or the wait does."}
    wait = {"type": "number", "minimum": 0, "description": f"Seconds to wait for its end, up to {LONGEST_POLL}."}
    error = {"type": "object", "required": ["error"], "properties": {"error": _TEXT}}
    filing = {
        "summary": "File a report. It is on disk before the reply.",
        "parameters": [{"name": "Idempotency-Key", "in": "header", "schema": _TEXT}],
        "requestBody": _body("Submission") | {"required": True},
        "responses": {"201": reply, **_refusals(401, 403, 404, 413, 422, 429)},
    }
    polling = {
        "summary": "Read a report's status, or wait for it.",
        "parameters": [
            {"name": "id", "in": "path", "required": True, "schema": _TEXT},
            {"name": "wait", "in": "query", "schema": wait},
        ],
        "responses": {"200": reply, **_refusals(401, 403, 404, 422)},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "resolverd", "version": __version__},
        "security": [{"token": []}],
        "paths": {
            "/report": {"post": filing},
            "/reports/{id}": {"get": polling},
            "/healthz": {"get": {"security": [], "responses": {"200": {"description": "It is up."}}}},
            "/metrics": {"get": {"responses": {"200": {"description": "For Prometheus."}, **_refusals(401, 403)}}},
        },
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Submission": Submission.model_json_schema(), "Reply": _REPLY, "Error": error},
        },
    }


def _body(schema: str) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}}


def _refusals(*codes: int) -> dict[str, Any]:
    return {str(code): _body("Error") | {"description": _REFUSALS[code]} for code in codes}
