# Zensical's settings. `make docs` first assembles the pages of docs/ in `docs_dir`.
site_name: PrimitivePose
docs_dir: build/manual
site_dir: build/site
extra_css: [site/style.css]

nav:
  - index.md
  - install.md
  - Jobs: [picking.md, parts.md, labelling.md, scoring.md]
  - Detection: [detect.md, track.md, model-card.md, training.md]
  - Cameras and stereo: [cameras.md, recordings.md, stereo.md]
  - Generated data: [generate.md, scenes.md, meshes.md, engines.md, cluster.md, streaming.md]
  - Annotation: [annotate.md, calibration.md, markers.md, whole-loop.md]
  - Scores and viewing: [evaluate.md, pose-distance.md, view.md]
  - Files: [frames.md, formats.md, limits.md]
  - The project: [validation.md, benchmarks.md, architecture.md, CHANGELOG.md]
  - API reference: [api/commands.md, api/python.md, api/modules.md]

# The site asks no other host for anything: no web fonts, no repository statistics and no script from a CDN.
theme:
  font: false
  features: [navigation.sections, content.code.copy]
extra:
  generator: false
  polyfills: [site/iframe-worker.js]

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [build/linked]
          options:
            allow_inspection: false
            docstring_section_style: list
            # Docstrings may describe several arguments in one entry, and leave the types to the signature.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
