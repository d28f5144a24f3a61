description: Hand a bug to the repo's fix-feature-bug hook, if it has one.
order: 80
match:
  category: [build, runtime, test]
hook: true
