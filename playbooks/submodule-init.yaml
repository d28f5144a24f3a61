description: Check out the submodule that holds a missing path.
order: 60
match:
  message: |-
    (?x) [Nn]o\ such\ file | :\ not\ found | Cannot\ find\ (?:source\ file|module) | Can't\ resolve
       | contain\ (?:a\ )?CMakeLists\.txt | No\ module\ named
  exists: [.gitmodules]
timeout: 600
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes submodule_init when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes submodule_init run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes submodule_init verify'
