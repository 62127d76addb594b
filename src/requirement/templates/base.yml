id: {{id}}
type: {{type}}
domain: {{domain}}
sequence: {{sequence}}
aliases: {{aliases}}

title: {{title}}
# critical, high, medium or low
priority: {{priority}}
# draft, approved, implemented, validated or deprecated. A draft raises no alert.
status: {{status}}
owner: {{owner}}
labels: {{labels}}
links: {{links}}
description: {{description}}

# Word each criterion so that a test can decide it. `homeostat ears template` shows the patterns.
acceptance_criteria: {{acceptance_criteria}}
evidence: {{evidence}}

derived_from: {{derived_from}}
related_requirements:
  depends_on: []
  relates_to: {{relates_to}}

# `homeostat req trace --write` fills these in from tags in the source.
implemented_by:
  design: []
  tasks: []
  code: []
  tests: []
validated_by:
  system_tests: []
  uat_tests: []
  production: false

# `homeostat req refine` keeps these.
version: 1
created_at: {{now}}
updated_at: {{now}}
version_history: {{version_history}}
imported: {{imported}}
