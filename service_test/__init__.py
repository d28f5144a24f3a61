"""Tests the service under a real systemd, in a virtual machine."""
