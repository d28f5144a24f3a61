"""How long a repo's reports are kept, where its settings leave room for doubt. Start at `decide.py`."""
