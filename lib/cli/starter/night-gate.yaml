# A customer's own workflow. It is stored through the API, and is no part of a deployment.
name: Night gate
triggers:
  - siteIds: [north]
    hours: 22:00-06:00
    timezone: Europe/Brussels
    classifications: [person]
stages:
  - operation: x-plate
  - operation: x-gate
    dispatch: conditional
    needs:
      - operation: x-plate
        conditions:
          - { path: results.x-plate.known, op: eq, value: true }
