site_name: mvpa
site_description: Multivariate pattern analysis of brain data
use_directory_urls: false # so that the site also opens from a folder
strict: true

theme:
  name: material
  font: false # nothing is loaded from other hosts
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - toc.follow

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - concepts.md
      - spurious.md
      - From nilearn: nilearn.md
      - From the Princeton toolbox: princeton.md
  - Data:
      - files.md
      - preparation.md
      - storing.md
      - reports.md
  - Analyses:
      - models.md
      - steps.md
      - tuning.md
      - importance.md
      - searchlight.md
      - group.md
      - rsa.md
      - encoding.md
      - words.md
      - template.md
      - glm.md
  - Whole studies:
      - study.md
      - clusters.md
  - Evidence:
      - validation.md
      - benchmarks.md
  - Extending:
      - plugins.md
      - architecture.md
  # docs/reference.py adds the section "Reference".

hooks:
  - docs/reference.py
exclude_docs: |
  *.py
  __pycache__/
watch: [examples, mvpa]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
