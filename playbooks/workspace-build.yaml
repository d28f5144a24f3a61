description: Build a workspace package whose entry file is missing.
order: 61
match:
  message: |-
    (?x) (?:Cannot\ find\ (?:module|package) | Can't\ resolve | Could\ not\ resolve
           | [Ff]ailed\ to\ resolve\ (?:import|entry\ for\ package))\ ['"][@\w/]
       | Qualified\ path\ resolution\ failed
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes workspace_build when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes workspace_build run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes workspace_build verify'
timeout: 600
