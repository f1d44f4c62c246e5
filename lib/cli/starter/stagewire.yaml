# yaml-language-server: $schema=./node_modules/stagewire/schemas/configuration.json
workflows:
  definitions:
    # Every recording with a person in it gets a marker, from a stage that runs in your own account.
    #   npx stagewire runs start hand-off.json --wait
    people:
      triggers:
        - conditions:
            - { path: inputs.classify.properties, op: contains, value: person }
      stages:
        - operation: mark

    # A customer's worker decides whether the recording gets one. `listen` stands in for that worker.
    #   npx stagewire listen --result '{"decision": "review"}'
    #   npx stagewire runs start hand-off.json --workflow second-opinion --wait
    second-opinion:
      triggers:
        - type: manual
      stages:
        - operation: analyse
          timeout: 1h
        - operation: mark
          dispatch: conditional
          needs:
            - operation: analyse
              condition: { path: results.analyse.decision, op: eq, value: review }

    # Each customer sets its own endpoint for `inspect`, with no deployment. Until it has, the stage is skipped.
    #   npx stagewire destinations set inspect --organisation acme --url http://127.0.0.1:4781/inspect
    #   npx stagewire runs start hand-off.json --workflow inspection --wait
    inspection:
      triggers:
        - type: manual
      stages:
        - operation: inspect
          timeout: 1h

# Each customer may write workflows of its own, in the portal or as a file such as night-gate.yaml.
#   npx stagewire workflows set night-gate --organisation acme --file night-gate.yaml
tenantWorkflows:
  operations: [mark]
  paths: [inputs.classify]

services:
  mark:
    description: Puts a marker on the recording
    handler: ./stages/mark.ts

forwarder:
  integrations:
    customer:
      provider: webhook
      destinations:
        analyse:
          url: https://customer.example/analyse
          whenDown: hold # its stages wait out an outage, and spend no retries
  bindings:
    - operation: analyse
      integration: customer
      destination: analyse
      completionMode: callback
      fields:
        seen: { path: inputs.classify.properties }
    - operation: inspect
      selfService: true
      fields:
        seen: { path: inputs.classify.properties }
    # The stages that customers name themselves, such as x-plate.
    - operation: x-*
      selfService: true
      fields:
        seen: { path: inputs.classify.properties }
