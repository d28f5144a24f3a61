"""The page and the HTTP intake. Only `address` and `credentials` may be imported without the extra `web`."""
