"""Removes personal details: email addresses and home folders."""

import os
import re

from resolverd.redact.values import MARK
from resolverd.util.text import compiled

_HOME = (
    r"(?:(?<![\w.~/-])|(?<=file://)|(?<= -[IL])|(?<=\\[nt]))"
    r"(?:/?[A-Za-z]:[\\/]{1,2}Users[\\/]{1,2}(?:[^\\/\n:'\"]{1,64}(?=[\\/])|[\w.-]{1,64})"
    r"|(?:/mnt/[a-z]|/var)?/(?:Users|home)/[\w.@-]{1,64}|/root(?=/))"
)
# Not a remote such as git@host:path, a URL's user and host, or icon@2x.png.
_EMAIL = (
    r"(?<![\w.%+-])(?:(?<!://)|(?=[^\s/@]{1,64}+@[^\s/@]{1,300}+@))(?!git@)"
    r"[\w.%+-]{1,64}+@(?:[\w-]{1,63}+\.){1,8}(?!(?:png|jpe?g|svg|[cm]?js|ts|tgz)\b)[^\W\d_]{2,24}\b"
)


def without_emails(text: str) -> str:
    return compiled(_EMAIL).sub(MARK, text) if "@" in text else text


def without_homes(text: str) -> str:
    """Replaces anybody's home folder with ~."""
    home = os.path.expanduser("~").rstrip("/")
    if home.count("/") > 1:
        text = re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])", "~", text)
    return compiled(_HOME).sub("~", text)
