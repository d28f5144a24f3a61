"""The logic of the packaged playbooks, each run as `python -m resolverd.recipes NAME when|run|verify`.

The message only nominates a recipe. The repo's state decides, and nothing that a report names is run or installed.
"""
