import { fullDiff, ResourceImpact } from '@aws-cdk/cloudformation-diff';

/** An API holds no data, but the callback URL of every open stage has its address. */
const HOLDER = /::(Table|Bucket|Secret|Queue|LogGroup|Api|RestApi)$/;
const HARMLESS = [ResourceImpact.NO_CHANGE, ResourceImpact.WILL_UPDATE, ResourceImpact.WILL_CREATE];

function losses(before, after) {
  return Object.entries(fullDiff(before, after).resources.changes).flatMap(([id, change]) => {
    if (!HOLDER.test(change.oldResourceType ?? '')) return [];
    if (!HARMLESS.includes(change.changeImpact)) return [`${id}: ${change.changeImpact}`];
    const { GenerateSecretString, SecretString } = change.propertyUpdates;
    if (GenerateSecretString || SecretString) return [`${id}: gets a new value`];
    return retyped(change.oldProperties, change.newProperties).map((name) => `${id}: ${name} gets another type`);
  });
}

/** The diff takes any change of a table's attributes for an update in place, since a new index brings one. */
function retyped({ AttributeDefinitions: before = [] } = {}, { AttributeDefinitions: after = [] } = {}) {
  const types = new Map(after.map(({ AttributeName, AttributeType }) => [AttributeName, AttributeType]));
  return before
    .filter(
      ({ AttributeName, AttributeType }) => types.has(AttributeName) && types.get(AttributeName) !== AttributeType,
    )
    .map(({ AttributeName }) => AttributeName);
}

/** The properties in which no two resources of a type may agree. */
const IDENTITIES = {
  'AWS::ApiGatewayV2::Route': ['ApiId', 'RouteKey'],
  'AWS::ApiGateway::Resource': ['ParentId', 'PathPart'],
  'AWS::ApiGateway::Method': ['ResourceId', 'HttpMethod'],
  'AWS::CloudWatch::Alarm': ['AlarmName'],
  'AWS::CloudWatch::Dashboard': ['DashboardName'],
  'AWS::Lambda::EventSourceMapping': ['EventSourceArn', 'FunctionName'],
};

/** An update creates before it deletes, so a resource that only gets a new logical id meets its old self. */
function clashes(before, after) {
  const identitiesOf = ({ Resources }) =>
    Object.entries(Resources)
      .filter(([, { Type }]) => Type in IDENTITIES)
      .map(([id, { Type, Properties }]) => [
        JSON.stringify([Type, IDENTITIES[Type].map((key) => Properties[key])]),
        id,
      ]);
  const existing = new Map(identitiesOf(before));
  return identitiesOf(after)
    .filter(([identity, id]) => existing.has(identity) && existing.get(identity) !== id)
    .map(([identity, id]) => `${id}: exists already, as ${existing.get(identity)}`);
}

function indexChanges(before, after) {
  const indexesOf = ({ Resources }) =>
    new Set(
      Object.values(Resources).flatMap(({ Properties }) =>
        (Properties?.GlobalSecondaryIndexes ?? []).map((index) => JSON.stringify(index)),
      ),
    );
  // An index whose keys or projection differ counts twice, as it would have to go and come back.
  const { size } = indexesOf(before).symmetricDifference(indexesOf(after));
  return size > 1 ? [`${size} indexes are added or removed, and an update allows one`] : [];
}

const exportsOf = ({ Outputs = {} }) =>
  new Map(
    Object.values(Outputs).flatMap(({ Export, Value }) => (Export ? [[Export.Name, JSON.stringify(Value)]] : [])),
  );

/** The exports of the data stack `before` that `service` imports, and that `after` drops or changes. */
export function brokenImports(before, after, service) {
  const [imports, kept] = [JSON.stringify(service), exportsOf(after)];
  return [...exportsOf(before)]
    .filter(
      ([name, value]) => imports.includes(JSON.stringify({ 'Fn::ImportValue': name })) && kept.get(name) !== value,
    )
    .map(([name]) => `${name}: is in use`);
}

/** What would fail, or lose data or messages, if `cdk deploy --all` took a deployment from `before` to `after`. */
export function hazardsOf(before, after) {
  return [
    ...losses(before.data, after.data),
    ...losses(before.service, after.service),
    ...clashes(before.service, after.service),
    ...indexChanges(before.data, after.data),
    ...brokenImports(before.data, after.data, before.service),
  ];
}
