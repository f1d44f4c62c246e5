import { setTimeout as sleep } from 'node:timers/promises';
import {
  type AttributeValue,
  BatchGetItemCommand,
  DeleteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  ScanCommand,
  UpdateItemCommand,
} from '@aws-sdk/client-dynamodb';
import { isNamed, Outage } from '../contract/errors.ts';
import { type AwsOptions, clientOptions } from './clients.ts';
import { ITEM_FORMAT } from './layout.ts';

/** Items hold only text and numbers. Anything nested is JSON text, which has no limit on depth or digits. */
export type Attributes = Record<string, string | number | undefined>;
export type Key = { readonly pk: string; readonly sk: string };
export type Item = Key & Attributes;

/** `#name` stands for the attribute `name`, and `:name` for `values.name`. */
export interface Expression {
  readonly text: string;
  readonly values?: Attributes;
}

export interface Update {
  /** An `undefined` value removes its attribute. */
  readonly set: Attributes;
  /** Amounts to add to numbers. A missing one counts as 0. */
  readonly add?: Readonly<Record<string, number>>;
  /** Without one, a missing item is created. */
  readonly condition?: Expression;
  /** Whether to return the whole item as written, rather than only its key. */
  readonly readBack?: boolean;
}

export interface Query {
  readonly index?: string;
  /** Without it, the index is scanned. */
  readonly where?: Expression;
  readonly filter?: Expression;
  readonly newestFirst?: boolean;
  readonly limit?: number;
  readonly after?: Attributes;
}

/** Reads of the table are consistent. A conditional write answers `false` or `undefined` when its condition fails. */
export interface Table {
  get(key: Key): Promise<Item | undefined>;
  /** In the order of their keys. */
  getAll(keys: readonly Key[]): Promise<(Item | undefined)[]>;
  put(item: Item, condition?: Expression): Promise<boolean>;
  update(key: Key, update: Update): Promise<Item | undefined>;
  remove(key: Key, condition?: Expression): Promise<boolean>;
  query(query: Query): Promise<{ items: Item[]; next?: Attributes }>;
}

const BATCH_SIZE = 100;

type Wire = Record<string, AttributeValue>;

export function createTable(TableName: string, aws: AwsOptions): Table {
  const client = new DynamoDBClient(clientOptions(aws));
  const keyOf = ({ pk, sk }: Key): Wire => marshall({ pk, sk });
  return {
    async get(key) {
      const { Item } = await client.send(new GetItemCommand({ TableName, Key: keyOf(key), ConsistentRead: true }));
      return Item && unmarshall(Item);
    },

    async getAll(keys) {
      const found: Item[] = [];
      if (keys.length > BATCH_SIZE)
        return [...(await this.getAll(keys.slice(0, BATCH_SIZE))), ...(await this.getAll(keys.slice(BATCH_SIZE)))];
      let Keys = keys.map(keyOf);
      // An answer also ends at 1 MB of one partition, so only a round that reads nothing counts against it.
      for (let fruitless = 0; Keys.length > 0; ) {
        if (fruitless > 5) throw new Outage('DynamoDB keeps leaving keys of a batch unread');
        if (fruitless > 0) await sleep(Math.random() * 25 * 2 ** fruitless);
        const RequestItems = { [TableName]: { Keys, ConsistentRead: true } };
        const { Responses, UnprocessedKeys } = await client.send(new BatchGetItemCommand({ RequestItems }));
        found.push(...(Responses?.[TableName] ?? []).map(unmarshall));
        const left = UnprocessedKeys?.[TableName]?.Keys ?? [];
        [fruitless, Keys] = [left.length < Keys.length ? 0 : fruitless + 1, left];
      }
      return keys.map(({ pk, sk }) => found.find((item) => item.pk === pk && item.sk === sk));
    },

    async put(item, condition) {
      const input = { TableName, Item: marshall({ ...item, v: ITEM_FORMAT }), ConditionExpression: condition?.text };
      return Boolean(await unlessRefused(client.send(new PutItemCommand({ ...input, ...placeholders(condition) }))));
    },

    async update(key, { set, add, condition, readBack }) {
      const change = updateExpression(condition ? set : { ...set, v: ITEM_FORMAT }, add);
      const command = new UpdateItemCommand({
        TableName,
        Key: keyOf(key),
        UpdateExpression: change.text,
        ConditionExpression: condition?.text,
        ReturnValues: readBack ? 'ALL_NEW' : undefined,
        ...placeholders(change, condition),
      });
      const answer = await unlessRefused(client.send(command));
      return answer && (answer.Attributes ? unmarshall(answer.Attributes) : { pk: key.pk, sk: key.sk });
    },

    async remove(key, condition) {
      const input = { TableName, Key: keyOf(key), ConditionExpression: condition?.text, ...placeholders(condition) };
      return Boolean(await unlessRefused(client.send(new DeleteItemCommand(input))));
    },

    async query({ index, where, filter, newestFirst, limit, after }) {
      const input = {
        TableName,
        IndexName: index,
        ConsistentRead: index === undefined,
        FilterExpression: filter?.text,
        Limit: limit,
        ExclusiveStartKey: after && marshall(after),
        ...placeholders(where, filter),
      };
      const { Items = [], LastEvaluatedKey } = await (where
        ? client.send(
            new QueryCommand({ ...input, KeyConditionExpression: where.text, ScanIndexForward: !newestFirst }),
          )
        : client.send(new ScanCommand(input)));
      return { items: Items.map(unmarshall), next: LastEvaluatedKey && unmarshall(LastEvaluatedKey) };
    },
  };
}

/** Every item that a query matches, a page at a time. */
export async function* pagesOf(table: Table, query: Query): AsyncGenerator<Item[]> {
  let { after } = query;
  do {
    const page = await table.query({ ...query, after });
    yield page.items;
    after = page.next;
  } while (after);
}

async function unlessRefused<T>(write: Promise<T>): Promise<T | undefined> {
  try {
    return await write;
  } catch (error) {
    if (isNamed(error, 'ConditionalCheckFailedException')) return undefined;
    throw error;
  }
}

function updateExpression(set: Attributes, add: Update['add'] = {}): Expression {
  const names = Object.keys(set);
  const clauses = {
    SET: names.filter((name) => set[name] !== undefined).map((name) => `#${name}=:_${name}`),
    REMOVE: names.filter((name) => set[name] === undefined).map((name) => `#${name}`),
    ADD: Object.keys(add).map((name) => `#${name} :_${name}`),
  };
  const used = Object.entries(clauses).filter(([, parts]) => parts.length > 0);
  const values = Object.fromEntries(Object.entries({ ...set, ...add }).map(([name, value]) => [`_${name}`, value]));
  return { text: used.map(([verb, parts]) => `${verb} ${parts.join(',')}`).join(' '), values };
}

function placeholders(...expressions: (Expression | undefined)[]): {
  ExpressionAttributeNames?: Record<string, string>;
  ExpressionAttributeValues?: Wire;
} {
  const names: Record<string, string> = {};
  const values: Attributes = {};
  for (const expression of expressions) {
    for (const [placeholder, name = ''] of expression?.text.matchAll(/[#:](\w+)/g) ?? []) {
      if (placeholder.startsWith('#')) names[placeholder] = name;
      else values[placeholder] = expression?.values?.[name];
    }
  }
  return {
    ExpressionAttributeNames: Object.keys(names).length > 0 ? names : undefined,
    ExpressionAttributeValues: Object.keys(values).length > 0 ? marshall(values) : undefined,
  };
}

function marshall(attributes: Attributes): Wire {
  const wire: Wire = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) wire[name] = typeof value === 'number' ? { N: String(value) } : { S: value };
  }
  return wire;
}

function unmarshall(wire: Wire): Item {
  const item: Attributes = {};
  for (const [name, value] of Object.entries(wire)) item[name] = value.N === undefined ? value.S : Number(value.N);
  if (Number(item.v) > ITEM_FORMAT)
    throw new Error(`item ${item.pk} has format ${item.v}, which needs a newer Stagewire`);
  return item as Item;
}
