description: Install the locked Node dependencies when a declared one is missing.
order: 60
match:
  message: |-
    (?x) (?:Cannot\ find\ (?:module|package|type\ definition\ file\ for) | Can't\ resolve | Could\ not\ resolve
           | [Ff]ailed\ to\ resolve\ import)\ ['"](?:[@\w] | /[^'"\n]{0,500}/node_modules/)
       | sh:\ (?:line\ )?(?:\d{1,6}:\ )?[\w.-]{1,100}:\ (?:command\ )?not\ found | command\ not\ found:\ \w
       | Command\ "[\w.-]{1,100}"\ not\ found | missing:\ .{1,300},\ required\ by
       | node_modules\ missing | find\ the\ node_modules\ state\ file | doesn't\ seem\ to\ have\ been\ installed
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes node_install when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes node_install run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes node_install verify'
timeout: 600
