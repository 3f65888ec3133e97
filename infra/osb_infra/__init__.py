"""The CDK app, and the constructs that application stacks import."""
