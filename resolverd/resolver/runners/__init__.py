"""One module or package for each kind of playbook. `resolve.RUNNERS` lists them."""
