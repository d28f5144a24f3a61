description: Bring uv.lock or poetry.lock into step with pyproject.toml.
order: 60
isolated: true
# New pins are for a person to review.
land: branch
match:
  message: 'uv\.lock`? needs to be updated|pyproject\.toml changed significantly since poetry\.lock'
timeout: 600
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes python_lockfile when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes python_lockfile run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes python_lockfile verify'
