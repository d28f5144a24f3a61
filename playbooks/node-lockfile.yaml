description: Bring a Node lockfile into step with its package.json, on a branch for review.
order: 61
match:
  message: |-
    (?x) can\ only\ install\ packages\ when\ your\ package\.json | ERR_PNPM_OUTDATED_LOCKFILE
       | Your\ lockfile\ needs\ to\ be\ updated | YN0028
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes node_lockfile when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes node_lockfile run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes node_lockfile verify'
timeout: 600
isolated: true
land: branch
