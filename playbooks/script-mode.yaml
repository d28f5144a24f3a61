description: Make a tracked script executable again.
order: 60
match:
  message: |-
    (?i)(?<!EACCES): permission denied(?! \((?:publickey|password))|\] Permission denied: '|spawn(?:Sync)? \S{1,500} EACCES
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes script_mode when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes script_mode run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes script_mode verify'
