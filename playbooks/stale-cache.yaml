description: Clear generated files whose source is gone.
order: 60
match:
  message: '\.next/(?:dev/)?types/|import file mismatch|bad magic number in'
timeout: 60
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes stale_cache when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes stale_cache run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes stale_cache verify'
