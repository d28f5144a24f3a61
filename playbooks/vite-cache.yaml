description: Rebuild Vite's pre-bundled dependencies when one of their files is gone.
order: 60
match:
  message: which is in the optimize deps directory
timeout: 180
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes vite_cache when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes vite_cache run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes vite_cache verify'
