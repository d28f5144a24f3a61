"""The examiners of Node projects."""
