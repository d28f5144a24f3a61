description: Rebuild a virtual environment that points at a path that is gone.
order: 60
match:
  message: |-
    (?x) env/bin/[\w.-]{1,100}:\ (?:cannot\ execute|not\ found|No\ such\ file)
       | bad\ interpreter | Failed\ to\ spawn:
timeout: 600
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes broken_venv when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes broken_venv run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes broken_venv verify'
