description: Rebuild a native module that was compiled for another version of Node.
order: 61
match:
  message: |-
    was compiled against a different Node\.js version
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes native_rebuild when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes native_rebuild run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes native_rebuild verify'
timeout: 900
