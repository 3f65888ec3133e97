// A store, credentials for it, and a role that may read them. The namespace needs `osb provider deploy`.

import { App, CfnOutput, CustomResource, Fn, Stack, aws_iam as iam, aws_secretsmanager as secrets } from "aws-cdk-lib";

const app = new App();
const stack = new Stack(app, "Carts");
const namespace: string = app.node.tryGetContext("namespace") ?? "default";
const serviceToken = Fn.importValue(`OsbPlatform:${namespace}:ServiceToken`);

const store = new CustomResource(stack, "Store", {
  serviceToken,
  resourceType: "Custom::OsbInstance",
  properties: { Offering: "kv", Plan: "instant", Deprovision: true },
});

const access = new CustomResource(stack, "Access", {
  serviceToken,
  resourceType: "Custom::OsbBinding",
  // As JSON text, the parameters keep the types that they have here.
  properties: { Instance: store.getAttString("Name"), Parameters: stack.toJsonString({ readOnly: true }) },
});

const secret = secrets.Secret.fromSecretCompleteArn(stack, "Secret", access.getAttString("SecretArn"));
secret.grantRead(new iam.Role(stack, "App", { assumedBy: new iam.ServicePrincipal("lambda.amazonaws.com") }));

new CfnOutput(stack, "SecretArn", { value: secret.secretArn });
