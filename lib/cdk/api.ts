import { CfnOutput, RemovalPolicy, Stack } from 'aws-cdk-lib';
import * as rest from 'aws-cdk-lib/aws-apigateway';
import * as http from 'aws-cdk-lib/aws-apigatewayv2';
import { HttpLambdaIntegration } from 'aws-cdk-lib/aws-apigatewayv2-integrations';
import type { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import { ARecord, RecordTarget } from 'aws-cdk-lib/aws-route53';
import type { Construct } from 'constructs';
import { ROUTES, type Route } from '../api/routes.ts';
import { accept } from './accept.ts';
import type { Domain, StagewireProps } from './props.ts';

export interface ApiProps extends Pick<StagewireProps, 'apiType' | 'domain' | 'throttle'> {
  readonly name: string;
  readonly functions: Readonly<Record<Route['function'], IFunction>>;
  readonly accessLogs: ILogGroup;
}

/** The API in front of the functions, of either type. */
export interface Api {
  readonly url: string;
  /** For what the options leave out, such as a WAF on a REST API's `deploymentStage`. */
  readonly gateway: http.HttpApi | rest.RestApi;
  readonly metrics: Readonly<Record<'requests' | 'clientErrors' | 'serverErrors' | 'latency', Metric>>;
}

/** Each route takes some of the 500 resources that operations need, and the catch-all serves these as well. */
const BY_CATCH_ALL = /^\/(destinations|tokens)\b/;
export const GATEWAY_ROUTES = Object.values(ROUTES).filter(({ path }) => !BY_CATCH_ALL.test(path));

const REST_STAGE = 'v1';

/** It leaves out the query, which names recordings. */
const ACCESS_LOG_FORMAT = rest.AccessLogFormat.custom(
  JSON.stringify({
    requestId: '$context.requestId',
    time: '$context.requestTime',
    ip: '$context.identity.sourceIp',
    method: '$context.httpMethod',
    path: '$context.path',
    status: '$context.status',
    latencyMs: '$context.responseLatency',
    error: '$context.error.message',
  }),
);

const OWN_TOKENS =
  'The handlers check a signed, revocable token on every route but the description and the console page, which ' +
  "hold no data. An authorizer would change the contract's status codes.";

export function createApi(scope: Construct, props: ApiProps): Api {
  const { gateway, url } = props.apiType === 'rest' ? createRestApi(scope, props) : createHttpApi(scope, props);
  accept(gateway, { APIG4: OWN_TOKENS });
  return {
    gateway,
    url: props.domain ? `https://${props.domain.name}` : url,
    metrics: {
      requests: gateway.metricCount({ statistic: 'SampleCount', label: 'requests' }),
      clientErrors: gateway.metricClientError({ statistic: 'Sum', label: '4xx' }),
      serverErrors: gateway.metricServerError({ statistic: 'Sum', label: '5xx' }),
      latency: gateway.metricLatency({ statistic: 'p99', label: 'p99' }),
    },
  };
}

function createHttpApi(scope: Construct, props: ApiProps): Omit<Api, 'metrics'> {
  const { name, functions, domain, throttle, accessLogs } = props;
  const gateway = new http.HttpApi(scope, 'Api', { apiName: name, createDefaultStage: false });
  const domainName =
    domain && new http.DomainName(scope, 'Domain', { domainName: domain.name, certificate: domain.certificate });
  gateway.addStage('DefaultStage', {
    stageName: '$default',
    autoDeploy: true,
    throttle,
    domainMapping: domainName && { domainName },
    accessLogSettings: { destination: new http.LogGroupLogDestination(accessLogs), format: ACCESS_LOG_FORMAT },
  });
  if (domainName) publish(scope, domain, domainName.regionalDomainName, domainName.regionalHostedZoneId);

  const integrate = (target: Route['function']): HttpLambdaIntegration =>
    new HttpLambdaIntegration(target, functions[target], {
      // Format 1.0 is nearly a REST API's event.
      payloadFormatVersion: http.PayloadFormatVersion.VERSION_1_0,
      scopePermissionToRoute: false,
    });
  const integrations = { callback: integrate('callback'), api: integrate('api') };
  for (const { method, path, function: target } of GATEWAY_ROUTES) {
    gateway.addRoutes({ path, methods: [http.HttpMethod[method]], integration: integrations[target] });
  }
  // So that a wrong path or method also gets a problem document.
  gateway.addRoutes({ path: '/{proxy+}', methods: [http.HttpMethod.ANY], integration: integrations.api });
  return { gateway, url: endpointOf(scope, gateway.apiId) };
}

function createRestApi(scope: Construct, props: ApiProps): Omit<Api, 'metrics'> {
  const { name, functions, domain, throttle, accessLogs } = props;
  const gateway = new rest.RestApi(scope, 'RestApi', {
    restApiName: name,
    endpointTypes: [rest.EndpointType.REGIONAL],
    // Otherwise the gateway decodes every body as UTF-8, which breaks one in gzip or UTF-16.
    binaryMediaTypes: ['*/*'],
    // A REST API logs through one role for the whole account and region, on which other APIs may come to rely.
    cloudWatchRole: true,
    cloudWatchRoleRemovalPolicy: RemovalPolicy.RETAIN,
    domainName: domain && {
      domainName: domain.name,
      certificate: domain.certificate,
      securityPolicy: rest.SecurityPolicy.TLS_1_2,
    },
    deployOptions: {
      stageName: REST_STAGE,
      throttlingRateLimit: throttle?.rateLimit,
      throttlingBurstLimit: throttle?.burstLimit,
      accessLogDestination: new rest.LogGroupLogDestination(accessLogs),
      accessLogFormat: ACCESS_LOG_FORMAT,
    },
  });
  gateway.node.tryRemoveChild('Endpoint');
  const { domainName } = gateway;
  if (domain && domainName) {
    publish(scope, domain, domainName.domainNameAliasDomainName, domainName.domainNameAliasHostedZoneId);
  }
  accept(gateway, {
    COG4: OWN_TOKENS,
    APIG2: "The handlers validate every request, and answer with the contract's problem documents.",
    APIG3: "A WAF's rules and cost are the operator's choice; `service.api.gateway` is there to attach one.",
    APIG6: 'Access logs and the functions record every request. Execution logs would go to a group that never expires.',
    IAM4: 'API Gateway documents this managed policy for the role with which it writes logs.',
  });

  const integrate = (target: Route['function']): rest.LambdaIntegration =>
    new rest.LambdaIntegration(functions[target], { scopePermissionToMethod: false });
  for (const { method, path, function: target } of GATEWAY_ROUTES) {
    gateway.root.resourceForPath(path).addMethod(method, integrate(target));
  }
  gateway.root.addResource('{proxy+}').addMethod('ANY', integrate('api'));

  // `gateway.url` depends on the stage, and so on the functions, which could then not be told of it.
  return { gateway, url: `${endpointOf(scope, gateway.restApiId)}/${REST_STAGE}` };
}

function endpointOf(scope: Construct, apiId: string): string {
  const { region, urlSuffix } = Stack.of(scope);
  return `https://${apiId}.execute-api.${region}.${urlSuffix}`;
}

function publish(scope: Construct, { name, hostedZone }: Domain, dnsName: string, hostedZoneId: string): void {
  new CfnOutput(scope, 'DomainTarget', { value: dnsName });
  if (!hostedZone) return;
  const target = RecordTarget.fromAlias({ bind: () => ({ dnsName, hostedZoneId }) });
  new ARecord(scope, 'DomainRecord', { zone: hostedZone, recordName: name, target });
}
