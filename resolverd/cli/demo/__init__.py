"""`resolverd demo`: the real daemon on really broken repos, in a temporary folder."""
