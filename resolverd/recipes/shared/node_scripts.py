"""What a package's scripts do, as far as their text tells."""

import re

from resolverd.recipes.context import StepFailed
from resolverd.recipes.shared.node_project import NodePackage

# A script that mentions one of these may reach a database or another machine.
REACHES_OUT = (
    r"(?i)\bmigrat(?:e|ion:)|\b(?:push|pull|reset|seed|deploy|drop|truncate|publish|upload)\b(?!\.css|\()|delete from"
    r"|\b(?:drizzle-kit|psql|psycopg2?|mysql|sqlite3?|create_engine|ssh|scp|rsync|aws|gsutil|gcloud|az|kubectl)\b"
    r"|\b(?:vercel|netlify|wrangler|firebase|gh-pages)\b(?! (?:build|types))"
)


def expanded_script(scripts: dict[str, str], name: str) -> str:
    """The text of a script, and of every script that it may call."""
    reached = [name]
    for each in reached:
        words = [f"pre{each}", f"post{each}", *re.findall(r"[\w:.*-]+", scripts[each])]
        patterns = [re.escape(word).replace(r"\*", ".*") for word in words if word.strip("*")]
        reached += [key for key in scripts if key not in reached and any(re.fullmatch(p, key) for p in patterns)]
    return "\n".join(scripts[each] for each in reached)


def require_local_script(package: NodePackage, name: str) -> None:
    if risky := re.search(REACHES_OUT, expanded_script(package.table("scripts"), name)):
        raise StepFailed(f"the script {name} in {package} may reach beyond the checkout (it mentions `{risky[0]}`)")
