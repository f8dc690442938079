site_name: reqlang
site_dir: build/site
use_directory_urls: false  # So that the pages open from a folder, with no server.
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., grammar, solvers]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            inherited_members: true
nav:
  - index.md
  - tutorial.md
  - Guides:
      - classifier.md
      - tool-calls.md
      - ranking.md
      - forecasts.md
      - data-set.md
      - from-other-tools.md
      - policy.md
      - service.md
  - The rule language:
      - language.md
      - types.md
      - tables.md
      - expressions.md
      - time.md
      - semantics.md
      - dataset-rules.md
      - includes.md
      - limits.md
  - Python:
      - api.md
      - values.md
      - scores.md
      - json-schema.md
      - production.md
      - functions.md
  - Repair:
      - repair.md
      - outputs.md
      - deadlines.md
      - engines.md
      - queries.md
  - Commands and data:
      - cli.md
      - init.md
      - validate.md
      - verify.md
      - data.md
      - cells.md
      - databases.md
      - large-data.md
      - dask.md
  - Maintaining rules:
      - rule-tests.md
      - lint.md
      - prove.md
      - diff.md
      - analysis.md
      - editors.md
      - ci.md
      - export.md
  - Machine learning:
      - learning.md
      - sklearn.md
      - torch.md
      - generation.md
      - structured.md
      - decoders.md
      - theory.md
      - theory-experiments.md
  - The project:
      - benchmarks.md
      - architecture.md
      - testing.md
