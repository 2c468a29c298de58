- id: relkit-check-pins
  name: Check that actions and images are pinned
  description: Fails on an action, reusable workflow or image that is not pinned. Works offline.
  entry: relkit verify --workflows --quiet
  language: python
  files: &files (?i)(^|/)(\.github/workflows/[^/]+\.ya?ml|action\.ya?ml|[^/]*dockerfile|dockerfile\.[^/]+|relkit\.toml)$
  pass_filenames: false

- id: relkit-pin
  name: Pin actions and images
  description: Rewrites actions and reusable workflows to commits, and images to digests.
  entry: relkit pin
  language: python
  files: *files
  pass_filenames: false
