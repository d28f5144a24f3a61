description: Move aside an index.lock that a killed git left behind.
order: 60
# A git in a container or on another machine cannot be seen from here.
opt_in: true
match:
  message: 'index\.lock'': File exists'
timeout: 30
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes index_lock when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes index_lock run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes index_lock verify'
