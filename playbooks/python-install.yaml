description: Install a Python project's declared dependencies with pip, uv or poetry.
order: 60
match:
  message: |-
    (?x) No\ module\ named | Failed\ to\ spawn: | Command\ not\ found: | \[import-not-found\]
       | unrecognized\ arguments:.{0,200}\ --cov | venv/bin/[\w.-]{1,100}:\ (?:not\ found|No\ such\ file)
timeout: 600
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes python_install when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes python_install run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes python_install verify'
