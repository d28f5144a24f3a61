description: Install again when a Node package is at another version than the lockfile's.
order: 60
match:
  message: |-
    (?x) ELSPROBLEMS | invalid:\ @?[\w./-]{1,200}@\d | is\ not\ defined\ by\ "exports" | Cannot\ find\ module\ '[@\w]
       | does\ not\ provide\ an\ export\ named | Named\ export\ '.{1,200}'\ not\ found | has\ no\ exported\ member
       | TypeError:\ .{1,300}\ is\ not\ a\ (?:function|constructor)
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes node_stale when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes node_stale run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes node_stale verify'
timeout: 600
