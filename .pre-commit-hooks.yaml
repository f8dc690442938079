- id: reqlang-lint
  name: reqlang lint
  description: Find errors, gaps and contradictions in rule files.
  entry: reqlang lint --includers .
  require_serial: true
  language: python
  files: \.req$
- id: reqlang-fmt
  name: reqlang fmt
  description: Put rule files in the standard layout.
  entry: reqlang fmt
  language: python
  files: \.req$
