"""Files that a test runner loads. They run on the project's own Python or Node, which may be old."""
