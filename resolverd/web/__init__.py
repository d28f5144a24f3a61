"""The page and the HTTP intake. Only `address` and `keys` may be imported without the extra `web`."""
