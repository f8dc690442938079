- id: reqlang-lint
  name: reqlang lint
  description: Find errors, gaps and contradictions in rule files.
  entry: reqlang lint
  language: python
  files: \.req$
