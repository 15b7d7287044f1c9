site_name: tagwright
site_dir: build/site
strict: true
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Overview: README.md
  - tutorial.md
  - How to:
      - how-to/apply.md
      - how-to/review.md
      - how-to/sites.md
      - how-to/data.md
      - how-to/vocabulary.md
      - how-to/new-tags.md
      - how-to/discover.md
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
      - reference/exports.md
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
  - pymdownx.superfences

hooks: [docs/hooks.py]

plugins:
  - search
  - offline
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
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
