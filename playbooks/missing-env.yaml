description: Create a missing .env from the tracked template beside it.
order: 60
match:
  message: |-
    (?x) env\ file\ .{1,500}\ not\ found | Couldn't\ find\ env\ file | No\ environment\ file\ found
       | \.env:\ (?:not\ found|No\ such\ file) | (?:ENOENT|No\ such\ file).{1,500}\.env\b
       | KeyError:\ '[A-Z][A-Z0-9_]*' | Invalid\ environment\ variables | Environment\ variable\ not\ found
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes missing_env when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes missing_env run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes missing_env verify'
