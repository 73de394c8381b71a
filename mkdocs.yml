# ./run mkdocs serve
site_name: guiderail
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false # nothing is fetched from another host
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

extra_css: [site.css]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Getting started: [index.md, install.md, tutorial.md]
  - How-to guides:
      - how-to/environment.md
      - how-to/learner.md
      - how-to/mechanisms.md
      - how-to/large-tasks.md
      - how-to/baselines.md
      - how-to/library.md
      - how-to/advice.md
      - how-to/models.md
      - how-to/experiments.md
      - how-to/compare.md
      - how-to/cluster.md
      - how-to/share.md
      - how-to/rerun.md
      - how-to/plugins.md
      - how-to/simulators.md
  - Concepts:
      - concepts/controls.md
      - concepts/verdicts.md
      - concepts/report.md
      - concepts/mechanisms.md
      - concepts/students.md
      - concepts/pipeline.md
      - concepts/reruns.md
      - concepts/architecture.md
  - Studies:
      - studies/suite.md
      - studies/evidence.md
      - studies/say-select.md
      - Hanabi:
          - studies/hanabi.md
          - studies/hanabi-people.md
          - studies/hanabi-search.md
          - studies/hanabi-pretrained.md
      - Wildfire: [studies/wildfire.md, studies/wildfire-orders.md, studies/wildfire-hivex.md]
      - Excavation: [studies/excavation.md, studies/excavation-terra.md]
      - Manipulation:
          - studies/manipulation.md
          - studies/manipulation-plans.md
          - studies/manipulation-simulators.md
      - studies/paper.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/config.md
      - reference/experiments.md
      - reference/gymnasium.md
      - reference/environments.md
      - reference/simulators.md
      - reference/models.md
      - reference/tables.md
      - reference/formats.md
      - reference/performance.md
