"""Git: a snapshot of the user's checkout, a private checkout of that, and the difference."""
