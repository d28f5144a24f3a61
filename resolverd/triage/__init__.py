"""From a build log to its few root causes, in three pure steps: `parse`, `analyse`, then `markdown` or `summary`."""
