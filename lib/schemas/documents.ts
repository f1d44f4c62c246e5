import { BLOCK_TYPES } from '../blocks/envelope.ts';
import { definitionSchema } from '../config/definition-schema.ts';
import { configSchema } from '../config/schema.ts';
import { invocationSchema } from '../contract/invocation.ts';
import { LIMITS } from '../contract/limits.ts';
import { resultSchema } from '../contract/result.ts';
import { providerName } from '../destinations/providers/schemas.ts';
import { bodySchema } from '../destinations/settings/definition.ts';
import { type JsonSchema, jsonSchemaOf, preparedInner } from './json-schema.ts';

// The documents that people write or read, as JSON Schema. Limits in bytes and rules across fields stay in the code.

export function invocationJsonSchema(): JsonSchema {
  return { title: 'Invocation', description: "What a customer's worker receives", ...jsonSchemaOf(invocationSchema) };
}

export function resultJsonSchema(): JsonSchema {
  const json = jsonSchemaOf(resultSchema);
  const blocks = Object.entries(BLOCK_TYPES).map(
    ([type, { schema }]): JsonSchema => ({
      title: type,
      type: 'object',
      properties: { type: { const: type }, data: jsonSchemaOf(schema) },
      required: ['type', 'data'],
    }),
  );
  const payload = {
    type: ['object', 'null'],
    properties: { blocks: { type: ['array', 'null'], maxItems: LIMITS.blocks, items: { oneOf: blocks } } },
    required: ['blocks'],
  } as JsonSchema;
  return {
    title: 'Result',
    description: "A callback's body, with exactly one of result and payload",
    ...json,
    properties: { ...json.properties, payload },
    oneOf: ['result', 'payload'].map((channel) => ({
      required: [channel],
      properties: { [channel]: { type: 'object' } },
    })),
  };
}

/** The bodies of the routes that change a destination. */
export function destinationJsonSchemas(): Record<string, JsonSchema> {
  const keepOldFor = { type: ['string', 'number'], default: '24h', description: 'How long the old secret also signs' };
  return {
    DestinationSettings: {
      description: 'A destination, with each secret by value',
      oneOf: providerName.options.map((provider) => ({ title: provider, ...jsonSchemaOf(bodySchema(provider)) })),
    },
    DestinationPatch: { type: 'object', description: 'A JSON merge patch (RFC 7396) of DestinationSettings' },
    Rotation: { type: 'object', properties: { keepOldFor } } as JsonSchema,
  };
}

/** The bodies of the routes that take a tenant's workflow. */
export function workflowJsonSchemas(): Record<string, JsonSchema> {
  const at = '#/components/schemas';
  // Conditions nest, so they are a schema of their own.
  const text = JSON.stringify(jsonSchemaOf(definitionSchema)).replace(/#\/\$defs\/\w+/g, `${at}/Condition`);
  const { $defs = {}, additionalProperties: _closed, ...definition }: JsonSchema = JSON.parse(text);
  return {
    Condition: Object.values($defs)[0] ?? {},
    WorkflowDefinition: {
      description: 'A definition as in the file. An answer may be sent back as it is',
      ...definition,
    },
    ExplainRequest: {
      type: 'object',
      properties: {
        definition: { $ref: `${at}/WorkflowDefinition` },
        key: { type: 'string', description: 'A recording that has a run' },
        handOff: { $ref: `${at}/HandOff` },
      },
      required: ['definition'],
    },
  };
}

export function configurationJsonSchema(): JsonSchema {
  const json = jsonSchemaOf(configSchema, (part, described) => {
    // Text may be written without quotes, also when YAML takes it for a number or a flag.
    if (preparedInner(part) && described.type === 'string' && !described.enum) {
      Object.assign(described, { type: ['string', 'number', 'boolean'] });
    }
  });
  return { title: 'Stagewire configuration', ...json };
}
