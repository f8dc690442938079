- id: reqlang-lint
  name: reqlang lint
  description: Find errors, gaps and contradictions in rule files.
  entry: reqlang lint --includers .
  require_serial: true
  language: python
  files: \.req$
