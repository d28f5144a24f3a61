description: Convert a tracked script from CRLF to LF line endings.
order: 60
match:
  message: |-
    (?x) bad\ interpreter | cannot\ execute:\ required\ file\ not\ found
       | env:\ .{1,50}(?:\\r|\^M|\r) | \$'\\r':\ command\ not\ found | set:\ pipefail | set:\ Illegal\ option
       | /[^\s:/]{1,200}:\ not\ found | (?:fork/)?exec\ \S{1,500}:\ no\ such\ file
when: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes script_crlf when'
run: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes script_crlf run'
verify: '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes script_crlf verify'
