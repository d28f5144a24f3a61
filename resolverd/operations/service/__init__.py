"""Running under systemd, launchd or cron."""
