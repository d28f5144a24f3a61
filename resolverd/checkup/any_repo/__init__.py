"""The examiners that hold for any language: of files, git, tools, services and the command itself."""
