# yaml-language-server: $schema=../../schemas/configuration.json
# Laid over the repository's stagewire.yaml: an upload starts the run, and the product hears of its end.
media:
  uploads:
    - pattern: "{organisationId}/{deviceKey}/{timestamp}_*"

events:
  integration: product
  destination: events

forwarder:
  integrations:
    product:
      provider: webhook
      destinations:
        events:
          url: https://product.example/events
  bindings:
    - operation: forwarder
      integration: acme
      destination: analyse
      includeSignedUrl: true
      fields:
        bytes: { path: inputs.upload.size }
