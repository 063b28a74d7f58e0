site_name: preproc
site_description: Text preprocessing that gives the same results on TensorFlow, JAX and torch
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
nav:
  - Start: index.md
  - Output rules: outputs.md
  - Writing a step: steps.md
  - Tokenizers: tokenizers.md
  - Collators: collators.md
  - Feeding a model: feeding.md
  - Scaling out: scaling.md
  - Saving: saving.md
  - Performance: performance.md
  - Moving to preproc: moving.md
  - How it works: internals.md
  - API reference: api.md
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - md_in_html
  - pymdownx.superfences
  - pymdownx.highlight
extra_css:
  - style.css
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/fence_examples.py]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            separate_signature: true
            show_overloads: false
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list
