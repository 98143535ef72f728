site_name: torchfuzzy
theme: readthedocs
nav:
  - index.md
  - Learn from a table:
      - learning.md
      - command-line.md
      - report.md
      - pictures.md
  - A layer in a network:
      - layers.md
      - lightning.md
  - A controller:
      - systems.md
      - control.md
      - tuning.md
      - annealing.md
      - formats.md
      - moving.md
  - Ship a model:
      - shipping.md
      - export.md
  - The papers:
      - papers.md
      - ssf.md
      - similarity.md
      - rough.md
  - Reference:
      - api.md
      - model-file.md
      - limits.md
      - benchmarks.md
      - architecture.md
validation:
  anchors: warn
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
