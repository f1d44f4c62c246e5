import { fullDiff, ResourceImpact } from '@aws-cdk/cloudformation-diff';

const HOLDER = /::(Table|Bucket|Secret|Queue|LogGroup)$/;
const HARMLESS = [ResourceImpact.NO_CHANGE, ResourceImpact.WILL_UPDATE, ResourceImpact.WILL_CREATE];

function losses(before, after) {
  return Object.entries(fullDiff(before, after).resources.changes).flatMap(([id, change]) => {
    if (!HOLDER.test(change.oldResourceType ?? '')) return [];
    if (!HARMLESS.includes(change.changeImpact)) return [`${id}: ${change.changeImpact}`];
    return change.propertyUpdates.GenerateSecretString ? [`${id}: gets a new value`] : [];
  });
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
    ...indexChanges(before.data, after.data),
    ...brokenImports(before.data, after.data, before.service),
  ];
}
