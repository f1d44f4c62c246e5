workflows:
  stages:
    loitering:
      dispatch: conditional
      needs:
        - operation: classify
          condition: { path: inputs.classify.properties.*, op: in, value: [person, pedestrian] }
      sequential: true
    alert:
      dispatch: conditional
      needs:
        - condition: { path: results.loitering.markers.*.name, op: eq, value: loitering }
      cooldown: 5m
    thumbnail:
      timeout: 10m
services:
  loitering:
    handler: ./loitering.ts
  alert:
    handler: ./alert.ts
  thumbnail:
    handler: ./thumbnail.ts
