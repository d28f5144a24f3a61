"""The programs behind the packaged playbooks, each run as `python -Pm resolverd.recipes NAME STEP`.

To add a recipe, write two files. Nothing lists the recipes, so nothing else changes:

- `NAME.py` here, with the functions `when`, `run` and `verify` that `context.Recipe` describes;
- `playbooks/NAME.yaml`, which matches the error and runs those three steps. Copy `script-mode.yaml`.

A matching message only makes a recipe a candidate: the repo's state decides. Nothing that a report names is ever run or
installed. Users' copies of the playbooks name these modules, so do not rename them. Common code is in `shared/`.
"""

# The exit code of a step that finds the error to be none of its business.
OTHER_FAULT = 3
