"""Watches repos, orders their reports and hands them to workers. Start with engine.py, then dispatcher.py."""
