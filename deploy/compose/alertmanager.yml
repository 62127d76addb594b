route:
  receiver: team
  group_by: [alertname, requirement]
  routes:
    # It always fires, so it must reach a dead man's switch and never a person.
    - {receiver: watchdog, matchers: ['alertname="Watchdog"']}
# Neither tells anybody until it is given an integration.
receivers:
  - name: team
  - name: watchdog
