site_name: torchfuzzy
theme: readthedocs
nav:
  - index.md
  - Guides:
      - learning.md
      - command-line.md
      - report.md
      - systems.md
      - control.md
      - tuning.md
      - layers.md
      - lightning.md
      - shipping.md
      - formats.md
      - export.md
      - pictures.md
      - moving.md
  - Methods:
      - annealing.md
      - ssf.md
      - similarity.md
      - rough.md
      - papers.md
  - Reference:
      - api.md
      - model-file.md
      - limits.md
      - benchmarks.md
      - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            heading_level: 3
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
