"""What happens to a code change, whoever made it: guard, proof, landing, undo."""
