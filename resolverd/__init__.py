"""Resolves the error reports that coding agents file. The command line is the interface: these modules are private."""

__version__ = "0.1.0"
