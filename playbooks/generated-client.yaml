description: Run the repo's generator when its ignored output is missing.
order: 62
match:
  message: |-
    (?x) @prisma/client\ did\ not\ initialize | @prisma/client"?'\ (?:has\ no\ exported|does\ not\ provide)
       | (?:Cannot\ find\ module | Can't\ resolve | Could\ not\ resolve | [Ff]ailed\ to\ resolve\ import)
         \ ['"][^'"\n]{0,300}(?:generated|\bgen\b|prisma/client)
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes generated_client when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes generated_client run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes generated_client verify'
timeout: 300
