AWSTemplateFormatVersion: "2010-09-09"
Description: A key-value store from the sample broker, and read-only credentials for it

Parameters:
  Namespace:
    Type: String
    Default: default
    Description: It needs a provider, from `osb provider deploy -n NAMESPACE`.
  Plan:
    Type: String
    Default: instant

Resources:
  Store:
    Type: Custom::OsbInstance
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub OsbPlatform:${Namespace}:ServiceToken
      Offering: kv
      Plan: !Ref Plan
      Parameters:
        seed: {port: 8080} # The plan's schema wants text here, and gets "8080".
      Labels: {app: shop}
      Deprovision: true # Without this, the store and its data outlive the stack.

  Access:
    Type: Custom::OsbBinding
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub OsbPlatform:${Namespace}:ServiceToken
      Instance: !GetAtt Store.Name
      Parameters: {readOnly: true}
      SecretTransforms:
        - Rename: {From: uri, To: url}
      Rotation: {EverySeconds: 2592000}

Outputs:
  StoreName:
    Value: !GetAtt Store.Name
  SecretArn:
    Value: !GetAtt Access.SecretArn
