"""`resolverd doctor`: what cannot work, and what to do. It spends nothing, and runs a repo's code only if asked."""
