description: Install this platform's binary package when the lockfile has it and node_modules does not.
order: 61
match:
  message: |-
    (?x) (?:Cannot\ find\ module | needs\ the | The\ package | Unable\ to\ resolve)\s{1,5}['"]?
         [@\w./-]{0,200}(?:linux|darwin|win32|freebsd)(?:musl)?-(?:x64|arm|ia32|ppc64|s390x|riscv64)
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes platform_binary when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes platform_binary run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes platform_binary verify'
timeout: 600
