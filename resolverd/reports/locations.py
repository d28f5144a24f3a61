"""Where things lie in a repo. Apart from the code that reads them, so that a reporter imports quickly."""

FOUNDATION_FILE = "foundation-config.yaml"
DEFAULT_FOLDER = ".cursor/error_reports"
