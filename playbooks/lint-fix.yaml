description: Let ruff, ESLint or Prettier fix the files that it complains of.
order: 60
# It edits source, so the repo's checks must still pass, and `resolverd undo` can take it back.
isolated: true
match:
  message: |-
    (?x) \[\*\]\ \d{1,9}\ fixable\ with | files?\ would\ be\ reformatted
       | potentially\ fixable\ with\ the\ `--fix` | Code\ style\ issues\ found\ in
timeout: 180
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes lint_fix when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes lint_fix run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes lint_fix verify'
