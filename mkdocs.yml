site_name: tagwright
site_dir: build/site
strict: true
exclude_docs: |
  *.py
  __pycache__/

nav:
  - README.md
  - tutorial.md
  - How to:
      - how-to/data.md
      - how-to/vocabulary.md
      - how-to/python.md
      - how-to/evaluate.md
      - how-to/encoders.md
      - how-to/media.md
      - how-to/feedback.md
      - how-to/service.md
      - how-to/tag-box.md
      - how-to/deploy.md
      - how-to/clean-tags.md
      - how-to/scale.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/http.md
      - reference/methods.md
      - reference/formats.md
      - reference/results.md
      - reference/metrics.md
      - reference/stored-files.md
  - auto.md
  - benchmarks.md
  - Development:
      - CONTRIBUTING.md
      - architecture.md
      - extending.md
  - CHANGELOG.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format

hooks: [docs/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            members_order: source
            filters: ["!^_"]
