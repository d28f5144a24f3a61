"""The examiners of Python projects."""
