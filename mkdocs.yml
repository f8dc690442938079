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
  - Reference:
      - language.md
      - api.md
      - functions.md
      - repair.md
      - cli.md
      - data.md
      - large-data.md
      - analysis.md
      - rule-files.md
      - learning.md
      - sklearn.md
      - torch.md
      - structured.md
      - generation.md
      - theory.md
  - The project:
      - benchmarks.md
      - architecture.md
      - testing.md
