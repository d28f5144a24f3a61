"""Examines a checkout against what it declares, and applies the remedies that are safe.

An examiner is a function from a `CheckupContext` to findings; `examine.py` lists them. What a Node or Python project
declares, and how it is mended, is in `recipes/`, which the packaged playbooks use too.
"""
