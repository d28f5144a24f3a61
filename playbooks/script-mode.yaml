description: Make a tracked script executable again.
order: 60
match:
  message: |-
    (?i)permission denied(?! \((?:publickey|password))|spawn(?:Sync)? \S{1,500} EACCES
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes script_mode when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes script_mode run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes script_mode verify'
