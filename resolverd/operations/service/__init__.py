"""Runs resolverd under systemd, launchd or cron."""
