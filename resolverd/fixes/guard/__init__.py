"""The rules that refuse a change because of its diff, whatever the checks say."""
