# For the engine's own repo. In a copy that only runs jobs, delete this file: `loops upgrade` brings the pins.
version: 2
updates:
  # Not "/", which would edit the generated workflows. CONTRIBUTING.md says how a bump reaches them.
  - package-ecosystem: github-actions
    directory: /src/loop_engine/model/pins
    schedule:
      interval: monthly
    cooldown:
      default-days: 7
    groups:
      actions:
        patterns: ["*"]

  # One PR, since packages that pin each other have to move together.
  - package-ecosystem: pip
    directory: /
    versioning-strategy: increase-if-necessary
    schedule:
      interval: monthly
    cooldown:
      default-days: 7
    groups:
      python:
        patterns: ["*"]
