"""Git: a snapshot of the user's checkout, a workspace that holds a copy of it, and the differences between trees."""
