"""Tells which ignored files are somebody's keys, settings or data, and so stay out of a workspace."""

import re

from resolverd.redact.find import find_secrets
from resolverd.redact.shapes import find_tokens

_GENERATED = re.compile(
    r"(?i)@generated|auto-?generated|generated (?:by|from|with|code|file|automatically)|do not edit"
)
_SECRET = re.compile(r"secrets?|cred(?:ential)?s?|passw(?:or)?ds?|(?:api|private|dot)?(?:keys?|env)|certs?|private")
# Generated code has such names too, as in auth_pb2.py.
_PERSONAL = re.compile(
    r"tokens?|o?auth|accounts?|cookies?|sessions?|local|conf(?:ig)?|settings|environment|prod(?:uction)?|instance"
    r"|db|database|data|dump|backups?|cache|logs?|coverage|reports?|results?"
)


def says_generated(text: str) -> bool:
    return bool(_GENERATED.search(text[:1000]))


def is_private(path: str, text: str) -> bool:
    """Settings count, since like a .env they may point at a real database."""
    *folders, name = path.split("/")
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    # A file of types holds no values, whatever it is called.
    if not name.endswith((".d.ts", ".pyi")) and any(map(_SECRET.fullmatch, [*words, *folders])):
        return True
    if says_generated(text) or name.endswith((".d.ts", ".pyi", ".lock", ".sum", ".so")):
        # Such files are full of hashes and of fields called `password`, so only what is certainly a secret counts.
        return any(find_tokens(text))
    return any(map(_PERSONAL.fullmatch, [*words, *folders[-1:]])) or bool(find_secrets(text))
