"""The checks of a repo whose config names none, by ecosystem. Finding them runs none of its code."""
