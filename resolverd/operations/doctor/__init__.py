"""`resolverd doctor`: what cannot work, and what to do about it. It spends nothing and runs none of a repo's code."""
