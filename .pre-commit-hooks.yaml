- id: initlint
  name: initlint
  description: Find weight-initialisation mistakes in source, without running it.
  entry: initlint lint
  language: python
  types_or: [python, jupyter, rust]
  # Of all that counts as Python there, only modules and scripts.
  files: (?:\.(?:py|ipynb|rs)|(?:^|/)[^./]+)$
  # One process sees all the changed files, so that a shared helper is reported once.
  require_serial: true

- id: initlint-audit
  name: initlint audit
  description: Find broken layers in checkpoints.
  entry: initlint audit
  language: python
  # `.npz` and plain `.bin` files too often hold something else, so they do not match.
  files: (?:\.(?:safetensors|pt|pth|ckpt)|(?:pytorch|adapter)_model[^/]*\.bin)$
  require_serial: true
