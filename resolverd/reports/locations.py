"""Default paths in a repo. They have a module of their own so that a reporter can import them quickly."""

FOUNDATION_FILE = "foundation-config.yaml"
DEFAULT_FOLDER = ".cursor/error_reports"
